"""This module starts the server, and cleans up after it."""

import socket
import webbrowser
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import numpy as np
import uvicorn
from PIL import Image, ImageDraw
from threadpoolctl import threadpool_limits

import deltaprop as dp
from deltaprop.errors import SettingError
from deltaprop.language import tr
from deltaprop.studio.app import make_app
from deltaprop.studio.guard import Access
from deltaprop.studio.runs import TrainingRuns
from deltaprop.studio.uploads import Uploads

HOST = "127.0.0.1"
DEFAULT_PORT = 8765
ANY_FREE_PORT = 0  # For this number, the system chooses a port.
MAX_PORT = 65535


def serve(port: int | None, browser: bool, announce: Callable[[str], object]) -> None:
    """Serves the studio until Ctrl-C. When it is ready, it calls `announce` with its address."""
    with (
        _listen(port) as listener,
        TemporaryDirectory(prefix="deltaprop-", ignore_cleanup_errors=True) as folder,
        closing(TrainingRuns(uploads := Uploads(Path(folder)))) as runs,
        threadpool_limits(1, "blas"),  # Idle BLAS threads would keep the cores busy while a network trains.
    ):
        # Without this option, the system holds a small answer back for 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        _, actual_port = listener.getsockname()
        access = Access(actual_port)
        config = uvicorn.Config(
            make_app(uploads, runs, access),
            log_level="warning",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        _warm_up()
        address = f"http://{HOST}:{actual_port}/"
        announce(f"{address}?token={access.token}")
        if browser:
            Thread(target=webbrowser.open, args=[f"{address}?token={access.ticket}"], daemon=True).start()
        uvicorn.Server(config).run([listener])


def _listen(port: int | None) -> socket.socket:
    """Opens the port. For None it opens the default port or, if that is taken, any free one."""
    if port is not None and not 0 <= port <= MAX_PORT:
        raise SettingError(
            tr("A port is a number up to {max_port}, not {port}.", max_port=MAX_PORT, port=port)
        )
    try:
        return socket.create_server((HOST, DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(ANY_FREE_PORT)
        if isinstance(error, PermissionError):
            raise SettingError(
                tr("Port {port} isn't allowed: choose another with --port, or leave that out.", port=port)
            ) from None
        raise SettingError(
            tr("Port {port} is in use: choose another with --port, or leave that out.", port=port)
        ) from None


def _warm_up() -> None:
    """Reads a drawn 7, so that the user's first stroke doesn't wait for compiling or loading."""
    picture = Image.new("L", (200, 200), color=255)
    ImageDraw.Draw(picture).line([(20, 30), (150, 30), (80, 180)], fill=0, width=5)
    dp.read(np.asarray(picture))
