"""This module writes files so that nothing is lost: whole or not at all, and never over the user's own."""

import os
import re
import secrets
import shlex
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO, TypeAlias

from deltaprop.errors import SettingError
from deltaprop.language import tr
from deltaprop.runtime.output_kinds import OutputKind

PathLike: TypeAlias = str | os.PathLike[str]


def check_output(path: PathLike, kind: OutputKind, inputs: Iterable[Path] = ()) -> Path:
    """Returns the path if it can be written and is no input.

    A file that is there must be empty, or an earlier output of this kind.
    Call this first, so that a bad path costs no work.
    """
    path = Path(path).expanduser()
    if path.is_dir():
        raise SettingError(tr("{path} is a folder: name a file to write.", path=path))
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise SettingError(
            tr("{path} is an input of this command: choose another name for the output.", path=path)
        )
    if path.exists() and not os.access(path, os.W_OK):
        raise SettingError(tr("{path} is read-only: choose another name for the output.", path=path))
    if path.is_file() and path.stat().st_size and not kind.recognises(path):
        raise SettingError(
            tr(
                "{path} is not an earlier {kind_name}, and may be your own work or data: "
                "choose another name for the output, or delete that file first.",
                path=path,
                kind_name=tr(kind.name),
            )
        )
    if not _is_stream(path):
        check_folder(path.resolve().parent)
    return path


def check_folder(folder: Path) -> None:
    """Raises an error unless files can be written in the folder."""
    if not folder.is_dir():
        raise SettingError(
            tr("The folder {folder} doesn't exist: create it, or choose another output.", folder=folder)
        )
    if not os.access(folder, os.W_OK):
        raise SettingError(
            tr("The folder {folder} is read-only: choose another place for the output.", folder=folder)
        )


def write(path: PathLike, content: bytes | Callable[[IO[bytes]], object], replace: bool = True) -> Path:
    """Writes a draft and then renames it, so that the file is whole or absent. Returns the path.

    `content` is bytes, or a function that writes them. Without `replace`, a name that is taken gets a number.
    """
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
            path = claim_free_name(path)
        elif path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path.resolve())  # If the path is a link, this replaces the file and keeps the link.
    except OSError as error:
        if error.filename not in (None, str(draft)):
            raise
        # The user knows the file by its own name, and not by that of the draft.
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()
    return path


def scratch_folder() -> str | None:
    """Returns the folder for large temporary files, or None for the system's usual one.

    Many Linux systems keep /tmp in memory, but /var/tmp on the disk.
    """
    can_use_var_tmp = os.name == "posix" and os.access("/var/tmp", os.W_OK)
    return "/var/tmp" if can_use_var_tmp and "TMPDIR" not in os.environ else None


def output_stem(path: PathLike | None) -> str:
    """Returns the name without its endings, after which the outputs for some data are named."""
    name = "" if path is None else Path(os.path.abspath(path)).name  # noqa: PTH100 (`resolve` follows links.)
    return name.split(".")[0] or "data"


def quoted(word: object) -> str:
    """Quotes a word for the shell, so that a suggested command can be pasted whatever a file is called."""
    text = str(word)
    is_option_with_value = re.match(r"--\w+=", text)
    if text.startswith("-") and not is_option_with_value:
        text = f"{os.curdir}{os.sep}{text}"  # Otherwise the file's name would be taken for an option.
    if sys.platform != "win32":
        return shlex.quote(text)
    if re.fullmatch(r"[\w.:/\\-]+", text):
        return text
    return '"' + text.replace('"', '""') + '"'


def counting_order(path: object) -> str:
    """Returns a key that sorts 2.png before 10.png."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path).lower())


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def claim_free_name(path: Path) -> Path:
    """Creates an empty file under the first free name.

    Creating is atomic, so two runs can't take one name.
    """
    candidate = path
    number = 1
    while True:
        try:
            candidate.touch(exist_ok=False)
        except FileExistsError:
            number += 1
            candidate = path.with_stem(f"{path.stem}-{number}")
        else:
            return candidate
