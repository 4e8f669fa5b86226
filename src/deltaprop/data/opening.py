"""This module decides whether data is a table or images, and returns a source of that kind.

Most data can be only one of the two. Rows of 784 numbers can be either: there the caller's word wins, and
without one the evidence in the rows decides. Polars is slow to import and MNIST doesn't need it, so the
modules for tables are imported only once there is a table.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from deltaprop.checks import check_choice
from deltaprop.data.data_file import DataFile
from deltaprop.data.folders import Folder
from deltaprop.data.formats.class_folders import Pictures, is_zip, parts_of, picture_names
from deltaprop.data.image_source import ImageSource, StoredImages
from deltaprop.data.paths import expand_paths, is_paths
from deltaprop.data.pixel_evidence import PIXELS, look_like_images
from deltaprop.data.read_options import ColumnNames, ReadOptions
from deltaprop.data.samples import Dataset
from deltaprop.data.source import is_dask_frame
from deltaprop.errors import DataError
from deltaprop.images.names import is_picture_name
from deltaprop.language import tr
from deltaprop.network.inputs import as_array
from deltaprop.runtime.cluster import Cluster

if TYPE_CHECKING:
    from deltaprop.data.table_source import TableSource

AnySource: TypeAlias = "TableSource | ImageSource"

KINDS = ("table", "images")
MNIST_FOLDER = Path(__file__).parent / "mnist"
# Among a folder's first few CSV files, one that holds images makes it a set of images.
MAX_CSV_FILES_TRIED = 4


@dataclass(frozen=True)
class Opener:
    """This opens data, with all that the user said about it.

    Attributes:
        options: How to read files.
        target: The columns that hold what is to be predicted.
        preferred_kind: "table" or "images". It settles only the data that could be either.
        cluster: The cluster on which a Dask frame is computed.
    """

    options: ReadOptions = field(default_factory=ReadOptions)
    target: ColumnNames = None
    preferred_kind: str | None = None
    cluster: Cluster | None = None

    def open(self, data: object, kind: str | None = None) -> AnySource:
        """Returns a source for "mnist", paths, a frame, arrays, or a pair (x, y).

        A `kind` is forced on it.
        """
        if kind is None:
            return self._detect(data)
        return (
            self.open_table(data) if check_choice("kind", kind, KINDS) == "table" else self.open_images(data)
        )

    def open_table(self, data: object) -> "TableSource":
        """Returns the data as a table. Images get a column for each pixel."""
        return as_table(replace(self, preferred_kind="table")._detect(data))

    def open_images(self, data: object) -> ImageSource:
        """Returns the data as images, or raises an error if it can only be a table."""
        source = replace(self, preferred_kind="images")._detect(data)
        if not isinstance(source, ImageSource):
            raise DataError(
                tr(
                    "{source_name} holds no images: give class folders, IDX files, "
                    "or one CSV file with rows of {pixels} pixels.",
                    source_name=source.name,
                    pixels=PIXELS,
                )
            )
        return source

    def _detect(self, data: object) -> AnySource:
        """Returns the source that the data itself calls for."""
        if not is_paths(data):
            return self._open_in_memory(data)
        paths = expand_paths(data)
        if isinstance(data, str) and data.lower() == "mnist":
            source: AnySource = self._images(Folder(MNIST_FOLDER).idx_files(), tr("built-in MNIST"))
        else:
            source = self._open_paths(paths)
        source.path = paths[0]
        return source

    def _open_in_memory(self, data: object) -> AnySource:
        if isinstance(data, Dataset):
            data = data.x, data.y
        x, y = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
        if is_paths(x):
            return self._open_files_with_targets(x, y)
        if self._array_holds_images(x):
            return self._images([(x, y)], tr("the data"))
        from deltaprop.data.frame_sources import table_in_memory

        return table_in_memory(x, y, self.options, self.target, self.cluster)

    def _open_files_with_targets(self, paths: object, y: object) -> AnySource:
        """Opens a pair (x, y) whose x is in files."""
        if self.preferred_kind == "images":
            raise DataError(
                tr("Separate labels go with images in an array: read the files with load_data first.")
            )
        from deltaprop.data.frame_sources import TableWithTargets

        return TableWithTargets(self.open_table(paths), y)

    def _open_paths(self, paths: list[Path]) -> AnySource:
        if all(is_picture_name(path.name) and not path.is_dir() for path in paths):
            return self._images([Pictures(Path(), [str(path) for path in paths], None)], paths[0])
        if len(paths) > 1:
            return self._table([file for path in paths for file in _table_files(path)])
        (path,) = paths
        if is_zip(path):
            return self._images(_picture_parts(path), path)
        if path.is_dir():
            return self._open_folder(Folder(path))
        file = DataFile(path)
        if file.format == "idx":
            return self._images([Folder(path.parent, depth=0).with_partner(path)], path)
        if self._file_holds_images(file):
            return self._images([path], path)
        return self._table([file])

    def _open_folder(self, folder: Folder) -> AnySource:
        csv_files = [DataFile(path) for path in folder.csv_files[:MAX_CSV_FILES_TRIED]]
        # A folder with a test part can't be read as one table, so only the evidence counts there.
        wants_table = self.preferred_kind == "table"
        opener = replace(self, preferred_kind=None) if wants_table and folder.has_test_csv() else self
        has_pixel_csv = any(opener._file_holds_images(file) for file in csv_files)
        if folder.holds_mostly_tables() and not has_pixel_csv:
            return self._table(folder.table_files())

        pictures = _picture_parts(folder.path)
        if any(len(set(part.labels or ())) > 1 for part in pictures):  # These are class folders.
            return self._images(pictures, folder.path)
        if idx_files := folder.idx_files():
            return self._images(idx_files, folder.path)
        return self._images(
            folder.training_and_test(folder.csv_files) if has_pixel_csv else pictures, folder.path
        )

    def _array_holds_images(self, x: object) -> bool:
        if self.preferred_kind == "images":
            return True
        if hasattr(type(x), "columns") or is_dask_frame(x) or isinstance(x, Mapping):
            return False
        if isinstance(x, list | tuple) and x:  # Making an array of a whole list would be slow.
            shape = (len(x), *np.shape(x[0]))
        else:
            shape = x.shape if hasattr(x, "shape") else as_array(x).shape
        if len(shape) not in (1, 2):
            return True
        if self.preferred_kind == "table" or shape[-1] != PIXELS:
            return False
        rows = np.atleast_2d(as_array(x))
        return rows.dtype.kind in "biuf" and look_like_images(rows)

    def _file_holds_images(self, file: DataFile) -> bool:
        if self.preferred_kind == "table" or not file.could_hold_images:
            return False
        from deltaprop.data.formats.pixel_csv import holds_images

        return self.preferred_kind == "images" or holds_images(file.path, self.options, self.target)

    def _images(self, parts: Sequence[StoredImages], name: Path | str) -> ImageSource:
        """Returns a source for the first part, with the second as its test part."""
        if not parts:
            raise DataError(
                tr(
                    "{name} holds no pictures, IDX images or tables: give the folder or the file that does, "
                    "and unpack a zip of anything but pictures.",
                    name=name,
                )
            )
        sources = [ImageSource(part, str(name), self.options, self.target) for part in parts]
        if len(sources) > 1:
            sources[0].test_part = sources[1]
        return sources[0]

    def _table(self, files: list[DataFile]) -> "TableSource":
        from deltaprop.data.matrix_source import open_matrices
        from deltaprop.data.table_source import FileTableSource

        if all(file.format == "matrices" for file in files):
            return open_matrices(files, self.options, self.target)
        return FileTableSource(files, self.options, self.target)


def as_table(source: AnySource) -> "TableSource":
    """Returns a table as it is, and images as a table with a column for each pixel."""
    if not isinstance(source, ImageSource):
        return source
    from deltaprop.data.frame_sources import ImagesAsTable

    table = ImagesAsTable(source)
    if source.test_part is not None:
        table.test_part = ImagesAsTable(source.test_part)
    return table


def _table_files(path: Path) -> list[DataFile]:
    return Folder(path).table_files() if path.is_dir() else [DataFile(path, path.parent)]


def _picture_parts(path: Path) -> list[Pictures]:
    """Returns the training part and then the test part of a folder or a zip, as far as it has them."""
    return [part for part in parts_of(path, picture_names(path)) if part is not None]
