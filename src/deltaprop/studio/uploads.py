"""This module keeps the files that the page has sent.

A file never changes once it is kept, and only the tab that sent it knows its id. So a run, its report and
its predictions always use the table that they started with.
"""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from deltaprop.errors import DataError, DeltapropError
from deltaprop.language import tr


class GoneError(DeltapropError):
    """The page names a file or a run that this server doesn't have, since an earlier server had it."""


class Upload(NamedTuple):
    """This is a file on the server, with the name by which the user knows it."""

    id: str
    path: Path
    name: str

    def rename_in(self, message: str) -> str:
        """Replaces the file's path in a message by the name that the user knows."""
        return message.replace(str(self.path), self.name)

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """Within this block, an error calls the file by the name that the user knows."""
        try:
            yield
        except DeltapropError as error:
            raise DataError(self.rename_in(str(error))) from None


class Uploads:
    """This class keeps files in a folder, and finds them again by their ids."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._uploads: dict[str, Upload] = {}

    def reserve(self, name: str) -> Upload:
        """Returns the place for a new file."""
        # The name comes from the browser, so only an ending of plain letters reaches the disk.
        ending = re.search(r"\.[a-z]{1,11}$", name.lower())
        file_id = secrets.token_hex(8)
        path = self._folder / (file_id + ending[0] if ending else file_id)
        name = PureWindowsPath(name).name or "file"  # This drops the folders, after either kind of slash.
        self._uploads[file_id] = Upload(file_id, path, name)
        return self._uploads[file_id]

    def add(self, name: str, content: bytes) -> Upload:
        upload = self.reserve(name)
        upload.path.write_bytes(content)
        return upload

    def find(self, file_id: str) -> Upload:
        if file_id not in self._uploads:
            raise GoneError(tr("That file was opened before the studio last started: open it again."))
        return self._uploads[file_id]
