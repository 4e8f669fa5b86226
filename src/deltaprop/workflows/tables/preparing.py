"""From a piece of a large table to a block of rows to learn from, and those that are set aside."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from deltaprop.engines.interface import Rows
from deltaprop.errors import DataError
from deltaprop.models.tables.encoding import TableEncoding
from deltaprop.models.tables.examples import fingerprints, hashes, read_examples
from deltaprop.models.tables.schema import Examples, Remark
from deltaprop.workflows.tables.committee import shape_of
from deltaprop.workflows.tables.members import as_rows

COMMON = 5  # times in the sample


class Summary(NamedTuple):
    """Of a piece."""

    stop: int
    rows: int  # to learn from
    aside: Examples
    remarks: list[Remark]
    extremes: np.ndarray  # each input's lowest and highest
    seen: np.ndarray


class Prepared(NamedTuple):
    block: np.ndarray
    summary: Summary


class HoldOut(NamedTuple):
    """Rows with the same inputs fall on the same side, unless they are so common that a model needs them."""

    share: float
    common: np.ndarray  # hashes of inputs

    @classmethod
    def by(cls, sample: Examples, share: float) -> "HoldOut":
        distinct, counts = np.unique(hashes(sample.raw), return_counts=True)
        return cls(share, distinct[counts >= COMMON])

    def marks(self, examples: Examples, of_inputs: np.ndarray) -> np.ndarray:
        lots, is_common = of_inputs.copy(), np.isin(of_inputs, self.common)
        lots[is_common] = hashes(examples.rows[is_common, None].astype(float), of_inputs[is_common])
        return (lots >> 11) < self.share * 2**53


@dataclass(frozen=True)
class Preparer:
    encoding: TableEncoding
    hold_out: HoldOut
    first_test: int  # the position from which rows are test rows
    highest_seen: float

    @property
    def stores_raw(self) -> bool:
        """Many categories would take far more room once encoded."""
        return self.encoding.width > 4 * self.encoding.shape[0]

    def __call__(self, piece: Any, start: int) -> Prepared:
        schema, table = self.encoding.schema, piece[0] if isinstance(piece, tuple) else piece
        examples, remarks = read_examples(schema, piece, is_piece=True)
        of_inputs = hashes(examples.raw)
        is_aside = self.hold_out.marks(examples, of_inputs) | (
            start + np.searchsorted(table.rows, examples.rows) >= self.first_test
        )
        if schema.classifies and (unknown := ~is_aside & (examples.y[:, 0] < 0)).any():
            raise DataError(
                f"Row {examples.rows[unknown][0]} of {table.name} is of none of the model's classes: "
                "mend it, or give --task regression if the target is a quantity."
            )
        seen, (raw, y, _) = fingerprints(examples, of_inputs)[~is_aside], examples
        block = np.hstack([raw, y] if self.stores_raw else self._encoded(raw, y))[~is_aside]
        extremes = np.array(
            [each.reduce(raw, initial=np.nan, where=~is_aside[:, None]) for each in (np.fmin, np.fmax)]
        )
        aside, seen = examples.select(np.flatnonzero(is_aside)), seen[seen <= self.highest_seen]
        return Prepared(block, Summary(start + len(table), len(block), aside, remarks, extremes, seen))

    def _encoded(self, raw: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        targets = y if self.encoding.schema.classifies else self.encoding.targets(y)
        return [self.encoding.encode(raw), targets.astype(np.float32)]

    def to_rows(self, block: np.ndarray) -> Rows:
        encoding = self.encoding
        x, y = np.hsplit(block, [encoding.shape[0] if self.stores_raw else encoding.width])
        x, y = self._encoded(x, y) if self.stores_raw else (x, y)
        y = y[:, 0].astype(np.int64) if encoding.schema.classifies else y
        return as_rows(x, y, shape_of(encoding, 0).outputs)
