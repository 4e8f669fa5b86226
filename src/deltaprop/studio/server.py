"""Starting and ending the server."""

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
from deltaprop.studio.app import make_app
from deltaprop.studio.trainer import Trainer

HOST, USUAL_PORT = "127.0.0.1", 8765


def _listen(port: int | None) -> socket.socket:
    if port is not None and not 0 <= port < 2**16:
        raise SettingError(f"A port is a number up to 65535, not {port}.")
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        trouble = "isn't allowed" if isinstance(error, PermissionError) else "is in use"
        raise SettingError(f"Port {port} {trouble}: choose another with --port, or leave that out.") from None


def _warm_up() -> None:
    """So that the first stroke doesn't wait for compiling or loading."""
    picture = Image.new("L", (200, 200), 255)
    ImageDraw.Draw(picture).line([20, 30, 150, 30, 80, 180], 0, 5)
    dp.read(np.asarray(picture))


def serve(port: int | None, browser: bool, announce: Callable[[str], object]) -> None:
    """Until Ctrl-C. BLAS keeps to one thread here, since its idle ones would spin while a network trains."""
    with (
        _listen(port) as listener,
        TemporaryDirectory(prefix="deltaprop-", ignore_cleanup_errors=True) as folder,
        closing(Trainer(Path(folder))) as trainer,
        threadpool_limits(1, "blas"),
    ):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or small answers wait 40 ms
        port = int(listener.getsockname()[1])
        config = uvicorn.Config(
            make_app(trainer, port),
            log_level="warning",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        _warm_up()
        announce(address := f"http://{HOST}:{port}/")
        if browser:
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        uvicorn.Server(config).run([listener])
