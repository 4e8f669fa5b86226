"""This module encodes one chunk of a streamed table, and sets aside the rows that aren't learnt from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deltaprop.data.table import Table
from deltaprop.engines.interface import Rows
from deltaprop.errors import DataError
from deltaprop.examples import UNKNOWN_CLASS, Examples
from deltaprop.language import tr
from deltaprop.models.ensemble import MAX_FINGERPRINTS
from deltaprop.pipeline.encoded_rows import network_targets
from deltaprop.pipeline.hold_out import ChunkRows, HoldOutRule, draw_by_position
from deltaprop.tables.encoding import TableEncoding, column_extremes
from deltaprop.tables.hashing import fingerprint_rows, hash_rows_64
from deltaprop.tables.remarks import Remark
from deltaprop.tables.wild_cells import CellLimits

# If the features are more than this many times the columns, as with many categories, the columns are stored
# instead, and encoded again in each epoch.
MAX_STORED_GROWTH = 4
FINGERPRINT_RANGE = 2**32


class ChunkSummary(NamedTuple):
    """This is all that is kept in memory of a chunk."""

    stop: int  # This is the position after the chunk's last row.
    training_rows: int
    held_out: Examples
    test: Examples
    wild: Examples
    remarks: list[Remark]
    extremes: np.ndarray
    fingerprints: np.ndarray


class EncodedChunk(NamedTuple):
    block: np.ndarray  # This has the inputs of each training row, followed by its targets.
    summary: ChunkSummary


@dataclass(frozen=True)
class ChunkEncoder:
    """This runs on several threads, or on a cluster's workers."""

    encoding: TableEncoding
    hold_out_rule: HoldOutRule
    scored_share: float  # Memory holds only this share of the held-out rows.
    cell_limits: CellLimits
    training_rows: int  # The rows from this position on are the user's test rows.

    def encode_chunk(self, chunk: Table) -> EncodedChunk:
        examples, remarks = self.encoding.schema.read_examples(chunk)
        assert examples.positions is not None
        is_test = examples.positions >= self.training_rows
        others = examples.select(~is_test) if is_test.any() else examples
        usable = self.cell_limits.tame(others)
        assert usable.positions is not None
        hashes_64 = hash_rows_64(usable.x)
        is_held_out = self.hold_out_rule.holds_out(ChunkRows(chunk, usable, usable.positions, hashes_64))
        is_scored = is_held_out & (draw_by_position(usable.positions) < self.scored_share)
        training = usable.select(~is_held_out)
        is_unknown = training.y[:, 0] == UNKNOWN_CLASS
        if self.encoding.schema.classifies and is_unknown.any():
            row = training.row_numbers[is_unknown][0]
            raise DataError(
                tr(
                    "Row {row} of {chunk_name} is of none of the model's classes: mend it, "
                    "or give --task regression if the target is a quantity.",
                    row=row,
                    chunk_name=chunk.name,
                )
            )

        # A model keeps only the lowest fingerprints. About twice as many as it keeps lie below this bound.
        max_fingerprint = FINGERPRINT_RANGE * 2 * MAX_FINGERPRINTS / self.training_rows
        fingerprints = fingerprint_rows(training, hashes_64[~is_held_out])
        summary = ChunkSummary(
            stop=chunk.start + len(chunk),
            training_rows=len(training),
            held_out=usable.select(is_scored),
            test=examples.select(is_test),
            wild=others.select(self.cell_limits.find_wild(others).max(axis=1)),
            remarks=remarks,
            extremes=column_extremes(training.x),
            fingerprints=fingerprints[fingerprints <= max_fingerprint],
        )
        x, y = (training.x, training.y) if self._stores_columns else self._encode(training.x, training.y)
        return EncodedChunk(np.hstack([x, y]), summary)

    def block_to_rows(self, block: np.ndarray) -> Rows:
        """Returns a network's inputs and targets for any rows of the stored blocks."""
        if self._stores_columns:
            x, y = self._encode(*np.hsplit(block, [len(self.encoding.schema.inputs)]))
        else:
            x, y = np.hsplit(block, [self.encoding.width])
        return Rows(x, network_targets(y, self.encoding.data_shape(len(block))))

    @property
    def _stores_columns(self) -> bool:
        return self.encoding.width > MAX_STORED_GROWTH * len(self.encoding.schema.inputs)

    def _encode(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.encoding.encode(x), self.encoding.encode_targets(x, y)
