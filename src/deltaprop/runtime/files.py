"""Writing files so that nothing is lost: whole or not at all, and never over an input."""

import os
import re
import secrets
import shlex
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO, TypeAlias

from deltaprop.errors import SettingError

PathLike: TypeAlias = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[Path] = ()) -> Path:
    """Call this before the work, so that a bad path doesn't cost it."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise SettingError(f"{path} is a folder: name a file to write.")
    if path.exists() and any(path.samefile(each) for each in inputs):
        raise SettingError(f"{path} is an input of this command: choose another name for the output.")
    if path.exists() and not os.access(path, os.W_OK):
        raise SettingError(f"{path} is read-only: choose another name for the output.")
    if not _is_stream(path):
        check_folder(path.resolve().parent)
    return path


def check_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise SettingError(f"The folder {folder} doesn't exist: create it, or choose another output.")
    if not os.access(folder, os.W_OK):
        raise SettingError(f"The folder {folder} is read-only: choose another place for the output.")


def write(path: PathLike, content: bytes | Callable[[IO[bytes]], object], replace: bool = True) -> Path:
    """Writes atomically, and returns the path. Without `replace`, a taken name gets a number."""
    path = Path(path).expanduser()
    fill = content if callable(content) else lambda file: file.write(content)
    draft = path.resolve().with_name(f".deltaprop-{secrets.token_hex(8)}.tmp")
    try:
        if _is_stream(path):
            with path.open("wb") as file:
                fill(file)
            return path
        with draft.open("xb") as file:
            fill(file)
            file.flush()
            os.fsync(file.fileno())
        if not replace:
            path = _claim_free_name(path)
        elif path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path.resolve())  # through a link, not over it
    except OSError as error:
        if error.filename not in (None, str(draft)):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()
    return path


def scratch_folder() -> str | None:
    """For large temporary files. Many Linux systems keep /tmp in memory, and /var/tmp on the disk."""
    return (
        "/var/tmp"
        if "TMPDIR" not in os.environ and os.name == "posix" and os.access("/var/tmp", os.W_OK)
        else None
    )


def stem_of(data: object) -> str:
    """What to name an output after."""
    named = isinstance(data, str | os.PathLike)
    return (Path(os.path.abspath(str(data))).name.split(".")[0] if named else "") or "data"  # noqa: PTH100


def quoted(word: object) -> str:
    """So that a suggested command can be pasted, whatever a file or a column is called."""
    text = os.path.join(os.curdir, str(word)) if re.match(r"-(?!-\w+=)", str(word)) else str(word)  # noqa: PTH118
    if sys.platform != "win32":
        return shlex.quote(text)
    return text if re.fullmatch(r"[\w.:/\\-]+", text) else '"' + text.replace('"', '""') + '"'


def counting_order(path: object) -> str:
    """A key that sorts 2.png before 10.png."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path).lower())


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def _claim_free_name(path: Path) -> Path:
    for number in count(1):
        candidate = path if number == 1 else path.with_stem(f"{path.stem}-{number}")
        try:
            candidate.touch(exist_ok=False)  # atomic, so two runs can't take the same name
        except FileExistsError:
            continue
        break
    return candidate
