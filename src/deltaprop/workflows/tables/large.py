"""Training on a table that comes in pieces. A sample has said what it means; one more pass encodes it."""

import io
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from operator import attrgetter
from tempfile import TemporaryFile, gettempdir
from typing import IO, Any, NamedTuple

import numpy as np

from deltaprop.data.chunks import Partitions
from deltaprop.errors import DataError
from deltaprop.maths.optimizers import FULL_BATCH_NAMES
from deltaprop.models.model import MOST_FINGERPRINTS
from deltaprop.models.tables.encoding import TableEncoding
from deltaprop.models.tables.examples import hashes
from deltaprop.models.tables.schema import Examples, notes_of
from deltaprop.network import Network
from deltaprop.runtime import files
from deltaprop.runtime.cluster import Cluster, RemoteValue
from deltaprop.training.disk_cache import DiskBatchSource, DiskCache
from deltaprop.training.sharded import ShardedRows
from deltaprop.workflows.tables import candidates
from deltaprop.workflows.tables.committee import model_of, shape_of
from deltaprop.workflows.tables.job import Advance, TableJob, copies_of
from deltaprop.workflows.tables.preparing import HoldOut, Preparer, Summary
from deltaprop.workflows.tables.team import Team

MOST_HELD_OUT = 0.1


class _Stored(NamedTuple):
    rows: DiskCache | ShardedRows

    def give(
        self, network: Network, held_out: np.ndarray | None, cluster: Cluster | None
    ) -> tuple[Any, Any, Any]:
        if isinstance(self.rows, ShardedRows):
            return self.rows, None, None
        if cluster is not None:
            return ShardedRows.of(cluster, self.rows.stretches(cluster.slots), len(self.rows)), None, None
        return DiskBatchSource(self.rows, network.random), None, None


class LargeJob(TableJob):
    def run(self) -> None:
        problem, sample = self.problem, self.problem.training
        self.reporter.facts(problem.lines())
        self.means.begin(sample.raw, sample.y, np.array([problem.rows]))
        holds_out = problem.testing is None and not problem.last and self.earlier is None
        hold_out = HoldOut.by(sample, min(MOST_HELD_OUT, len(sample.y) / problem.rows) * holds_out)
        sample = sample.select(~hold_out.marks(sample, hashes(sample.raw)))
        encoding = (
            self.earlier.encoding
            if self.earlier
            else TableEncoding.learn(problem.schema, sample, self._has_ramps, problem.rows)
        )
        highest_seen = 2**32 * 2 * MOST_FINGERPRINTS / problem.rows  # twice as many lie below it as are kept
        preparer = Preparer(encoding, hold_out, problem.rows, highest_seen)
        with ExitStack() as stack:
            with self.reporter.progress(0, "ReadOptions") as bar:
                rows, summaries = self._store(preparer, stack, bar.advance)
            self.reporter.facts(
                ("Note", note) for note in notes_of(each for one in summaries for each in one.remarks)
            )
            seen = np.concatenate([each.seen for each in summaries])
            with self.reporter.progress(0) as bar:
                if self.earlier:
                    self._go_on(self.earlier, _Stored(rows), seen, bar.advance)
                else:
                    self._train(_with_ranges(encoding, summaries), rows, seen, bar.advance)
        assert self.model is not None
        testing = problem.testing or Examples.joined(each.aside for each in summaries)
        tried = [(sample, testing)] if len(testing.y) or problem.large_test else []
        self._score(self.model, [self.model], tried, ("held-out" if holds_out else "test") if tried else None)

    def _store(
        self, preparer: Preparer, stack: ExitStack, advance: Advance
    ) -> tuple[DiskCache | ShardedRows, list[Summary]]:
        pieces, cluster = self.problem.pieces, self.means.cluster
        total = self.problem.rows + self.problem.last
        assert pieces is not None
        if cluster and isinstance(pieces, Partitions) and self.given.get("solver") in FULL_BATCH_NAMES:
            return _on_workers(cluster, pieces, preparer)
        folder, summaries = files.scratch_folder() or gettempdir(), []
        file = stack.enter_context(_store_in(None if pieces.is_in_memory else folder))
        spill = DiskCache(file, preparer.to_rows, preparer.encoding.width)
        for block, summary in pieces.map(preparer):
            try:
                spill.add(block)
            except OSError as error:
                raise DataError(
                    f"The rows can't be kept in {folder} while they train ({error.strerror}): free "
                    f"{total * block[0].nbytes / 1e9:.1f} GB there, or name another folder in TMPDIR."
                ) from None
            summaries.append(summary)
            advance(summary.stop / total)
        return spill, summaries

    def _train(
        self, encoding: TableEncoding, rows: DiskCache | ShardedRows, seen: np.ndarray, advance: Advance
    ) -> None:
        shape = shape_of(encoding, len(rows))
        portfolio = candidates.for_large(shape, self.preset, self.plain, self.given)
        team, model = Team(_Stored(rows), shape, self.means), partial(model_of, encoding=encoding, seen=seen)
        with self._trainer(team.train, model, portfolio.copies, advance, True) as train:
            self._keep(model(train(copies_of(portfolio.candidates, portfolio.copies, self.seed))))


def _store_in(folder: str | None) -> IO[bytes]:
    return io.BytesIO() if folder is None else TemporaryFile(dir=folder)


def _on_workers(
    cluster: Cluster, pieces: Partitions, preparer: Preparer
) -> tuple[ShardedRows, list[Summary]]:
    """The rows never pass through this machine."""
    prepared = [cluster.start(lambda placed: preparer(*placed), task) for task in pieces.tasks()]
    parts = [cluster.start(lambda each: preparer.to_rows(each.block), held.future) for held in prepared]
    summaries = [
        each for _, each in sorted(cluster.run([(attrgetter("summary"), held) for held in prepared]))
    ]
    filled: list[RemoteValue] = [part for part, summary in zip(parts, summaries, strict=True) if summary.rows]
    return ShardedRows(cluster, filled, sum(each.rows for each in summaries)), summaries


def _with_ranges(encoding: TableEncoding, summaries: list[Summary]) -> TableEncoding:
    lows, highs = np.array([each.extremes for each in summaries]).transpose(1, 0, 2)
    ranges = np.nan_to_num([np.fmin.reduce(lows), np.fmax.reduce(highs)]).T.tolist()
    return replace(encoding, ranges=tuple(map(tuple, ranges)))
