"""This module warns of the rows whose predictions deserve doubt, since they are unlike the training rows."""

import numpy as np
import polars as pl

from deltaprop.language import tr
from deltaprop.tables.encoding import TableEncoding

MAX_WARNINGS_PER_ROW = 3


def summarise_doubts(
    encoding: TableEncoding, x: np.ndarray, parse_errors: np.ndarray, row_numbers: np.ndarray
) -> str | None:
    """Returns one sentence on all the doubtful rows, if there are any."""
    is_doubtful = _find_doubts(encoding, x, parse_errors)
    if not is_doubtful.any():
        return None
    rows = np.flatnonzero(is_doubtful.any(axis=1))
    first = warn_of_rows(encoding, x[rows[:1]], parse_errors[rows[:1]])[0]
    return tr(
        "{count:,} of {x_count:,} rows are unlike the training rows; in row {row}, {first}. "
        "predict_table gives the warning for each row.",
        count=len(rows),
        x_count=len(x),
        row=row_numbers[rows[0]],
        first=first,
    )


def _find_doubts(encoding: TableEncoding, x: np.ndarray, parse_errors: np.ndarray) -> np.ndarray:
    """Returns a mask of the cells that are unreadable, far outside the training range, or newly empty."""
    low, high = encoding.trusted_ranges
    return parse_errors | (x < low) | (x > high) | (np.isnan(x) & ~encoding.had_empty_cells)


def warn_of_rows(encoding: TableEncoding, x: np.ndarray, parse_errors: np.ndarray) -> pl.Series:
    """Returns a text for each doubtful row, and null for each other."""
    is_doubtful = _find_doubts(encoding, x, parse_errors)
    findings = []
    for index in np.flatnonzero(is_doubtful.any(axis=0)).tolist():
        column = encoding.schema.inputs[index]
        rows = np.flatnonzero(is_doubtful[:, index])
        unreadable = tr(
            "{column_name} is no {cell_name}", column_name=column.name, cell_name=column.cell_name
        )
        if column.kind == "category":
            unreadable = tr("{column_name} is a new category", column_name=column.name)
        troubles = pl.Series(
            [
                unreadable,
                tr("{column_name} is empty", column_name=column.name),
                tr("{column_name} is far outside the training range", column_name=column.name),
            ]
        )
        trouble_of_row = np.select([parse_errors[rows, index], np.isnan(x[rows, index])], [0, 1], default=2)
        findings.append(pl.DataFrame({"row": rows, "text": troubles.gather(trouble_of_row)}))

    texts = pl.repeat(None, len(x), dtype=pl.String, eager=True)
    if not findings:
        return texts
    joined_texts = pl.col("text").head(MAX_WARNINGS_PER_ROW).str.join("; ")
    by_row = pl.concat(findings).group_by("row").agg(joined_texts).sort("row")
    return texts.scatter(by_row["row"], by_row["text"])
