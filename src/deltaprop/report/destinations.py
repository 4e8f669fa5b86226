"""This module checks where a report is to be written, before any work. It needs no Matplotlib."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from deltaprop.checks import check_choice
from deltaprop.errors import SettingError
from deltaprop.language import tr
from deltaprop.runtime import files, output_kinds
from deltaprop.runtime.files import PathLike

FIGURE_FORMATS = ("png", "svg", "pdf")
# A page under one of these names would mislead whoever opens it.
REFUSED_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".xls", ".ods", ".docx")


@dataclass(frozen=True)
class Destinations:
    """What the user didn't ask for is None."""

    page: Path | None = None
    workbook: Path | None = None
    figure_folder: Path | None = None
    figure_formats: tuple[str, ...] = ("png",)

    def __bool__(self) -> bool:
        return any([self.page, self.workbook, self.figure_folder])


def check_destinations(
    report: PathLike | Sequence[PathLike] | None,
    figures: PathLike | None,
    figure_format: str | Sequence[str] | None,
    list_inputs: Callable[[], Iterable[Path]],
) -> Destinations:
    """Takes the options of `train` of these names. `list_inputs` gives the files that the run reads."""
    names = [report] if isinstance(report, str | os.PathLike) else report or []
    paths = [Path(name).expanduser() for name in names]
    for path in paths:
        if path.suffix.lower() in REFUSED_SUFFIXES:
            raise SettingError(
                tr(
                    "A report is a page (.html) or a workbook (.xlsx), so it can't be {path}: for PNG, "
                    "SVG or PDF, give --figures FOLDER and --figure-format.",
                    path=path,
                )
            )
    workbooks = [path for path in paths if path.suffix.lower() == ".xlsx"]
    pages = [path for path in paths if path not in workbooks]
    if len(pages) > 1 or len(workbooks) > 1:
        raise SettingError(
            tr("--report takes one page (.html) and one workbook (.xlsx): leave the others out.")
        )
    for path in paths:
        kind = output_kinds.PAGE if path in pages else output_kinds.REPORT_WORKBOOK
        files.check_output(path, kind, list_inputs())
    if figures is None and figure_format is not None:
        raise SettingError(tr("--figure-format is for --figures: name a folder with that, or leave it out."))
    return Destinations(
        page=pages[0] if pages else None,
        workbook=workbooks[0] if workbooks else None,
        figure_folder=None if figures is None else check_figure_folder(figures),
        figure_formats=check_figure_formats("png" if figure_format is None else figure_format),
    )


def check_figure_formats(formats: str | Sequence[str]) -> tuple[str, ...]:
    """Returns the formats in a list, or in a text such as "png,pdf"."""
    text = formats if isinstance(formats, str) else ",".join(formats)
    names = dict.fromkeys(name.strip(" .").lower() for name in text.split(","))
    return tuple(check_choice(tr("figure format"), name, FIGURE_FORMATS) for name in names)


def check_figure_folder(name: PathLike) -> Path:
    """Returns the folder, if figures can be written in it or it can be made."""
    folder = Path(name).expanduser()
    is_named_like_a_figure = folder.suffix.lower().removeprefix(".") in FIGURE_FORMATS
    if not folder.is_dir() and (folder.exists() or is_named_like_a_figure):
        raise SettingError(
            tr("Each figure gets a file of its own: name a folder for them, and not {folder}.", folder=folder)
        )
    files.check_folder(folder if folder.is_dir() else folder.resolve().parent)
    return folder
