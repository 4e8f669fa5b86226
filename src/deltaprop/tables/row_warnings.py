"""This module warns of the rows whose predictions deserve doubt, since they are unlike the training rows."""

import numpy as np
import polars as pl

from deltaprop.tables.encoding import TableEncoding

FAR_OUTSIDE = 0.25  # A number is flagged when it lies outside its training range by this share of that range.
MAX_WARNINGS_PER_ROW = 3


def warn_of_rows(encoding: TableEncoding, x: np.ndarray, parse_errors: np.ndarray) -> pl.Series:
    """Returns a text for each doubtful row, and null for each other."""
    low, high = np.transpose(encoding.ranges)
    margin = FAR_OUTSIDE * (high - low)
    is_far = (x < low - margin) | (x > high + margin)
    had_empty_cells = {feature.column for feature in encoding.features if feature.formula == "empty"}

    findings = []
    for index, column in enumerate(encoding.schema.inputs):
        troubles = {}
        if column.kind in ("number", "date"):
            troubles["is far outside the training range"] = is_far[:, index]
        troubles["is a new category" if column.kind == "category" else f"is no {column.kind}"] = parse_errors[
            :, index
        ]
        if index not in had_empty_cells:
            troubles["is empty"] = np.isnan(x[:, index]) & ~parse_errors[:, index]
        for trouble, has_trouble in troubles.items():
            if has_trouble.any():
                rows = pl.DataFrame({"row": np.flatnonzero(has_trouble)})
                findings.append(rows.with_columns(text=pl.lit(f"{column.name} {trouble}")))

    texts = pl.repeat(None, len(x), dtype=pl.String, eager=True)
    if not findings:
        return texts
    joined_texts = pl.col("text").head(MAX_WARNINGS_PER_ROW).str.join("; ")
    by_row = pl.concat(findings).group_by("row").agg(joined_texts).sort("row")
    return texts.scatter(by_row["row"], by_row["text"])
