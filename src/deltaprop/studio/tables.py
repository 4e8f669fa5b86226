"""This module answers the Train tab's questions about an uploaded table, before any training."""

from deltaprop.data.data_file import DataFile
from deltaprop.data.formats.workbook import list_sheets
from deltaprop.data.image_source import ImageSource
from deltaprop.data.opening import Opener
from deltaprop.data.read_options import ReadOptions
from deltaprop.errors import DataError, DeltapropError
from deltaprop.language import tr
from deltaprop.pipeline.preparation import preview_problem
from deltaprop.studio.forms import TableForm
from deltaprop.studio.uploads import Upload
from deltaprop.studio.views import JsonObject, first_rows

MAX_SHOWN_ROWS = 5


def describe_table(upload: Upload, options: ReadOptions) -> JsonObject:
    """Returns a file's sheets, the options that apply to it, and its first rows.

    If the table can't be read, a "problem" takes the place of the rows. Another option may mend that.
    """
    with upload.named_in_errors():
        source = Opener(options).open(upload.path)
        if isinstance(source, ImageSource):
            raise DataError(
                tr("{path} holds pictures, not a table. The Draw tab reads a photo of one.", path=upload.path)
            )
        sheets = list_sheets(upload.path) if DataFile(upload.path).format == "workbook" else []
    description: JsonObject = {"sheets": sheets, "options": list(source.usable_options())}
    try:
        table = source.read()
    except DeltapropError as error:
        return description | {"problem": upload.rename_in(str(error))}
    return description | first_rows(table.frame, MAX_SHOWN_ROWS)


def describe_inference(upload: Upload, form: TableForm) -> JsonObject:
    """Returns what `train` would make of the table: in words, and as the columns that it leaves out."""
    with upload.named_in_errors():
        problem = preview_problem(upload.path, form.target, form.keywords())
    facts = [(heading, upload.rename_in(text)) for heading, text in problem.facts_for_user()]
    return {"facts": facts, "dropped": problem.record_for_model().get("dropped", {})}
