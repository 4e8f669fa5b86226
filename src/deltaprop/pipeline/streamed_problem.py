"""This module plugs a table that is larger than memory into the pipeline.

The table is read twice. The first pass draws a sample, from which the schema and the encoding are learnt.
The second pass encodes every row into a temporary file, which training then reads in each epoch.
"""

import io
from dataclasses import replace
from operator import attrgetter
from tempfile import TemporaryFile, gettempdir

import numpy as np

from deltaprop.data.frame_sources import DaskSource
from deltaprop.data.sampling import TableSample
from deltaprop.data.table_source import TableSource
from deltaprop.errors import DataError
from deltaprop.examples import Examples, count_training_rows, join_examples
from deltaprop.language import tr, translatable
from deltaprop.maths.optimizers import FULL_BATCH_NAMES
from deltaprop.pipeline.chunk_encoding import ChunkEncoder, ChunkSummary
from deltaprop.pipeline.encoded_rows import EncodedRows, StreamedRows
from deltaprop.pipeline.hold_out import ChunkRows, learn_hold_out_rule
from deltaprop.pipeline.job import Job
from deltaprop.pipeline.splitting import Fold, Split
from deltaprop.pipeline.table_problem import TableProblem
from deltaprop.recipe import EnsemblePlan
from deltaprop.runtime import files
from deltaprop.runtime.cluster import Cluster
from deltaprop.tables.dependence.row_evidence import Dependence
from deltaprop.tables.encoding import column_ranges
from deltaprop.tables.hashing import hash_rows_64
from deltaprop.tables.recipes import plan_for_huge_table
from deltaprop.tables.remarks import merge_remarks
from deltaprop.tables.wild_cells import describe_wild_cells
from deltaprop.training.disk_cache import DiskCache
from deltaprop.training.sharded import ShardedRows

MAX_HELD_OUT_SHARE = 0.1
INTERVAL_ROWS = 5000


class StreamedProblem(TableProblem):
    """Here `training` is only a sample, and the model learns from all the rows that aren't held out.

    One pass over the table has to serve both the split and the encoding, so both are done on construction.
    """

    def __init__(self, source: TableSource, sample: TableSample, job: Job) -> None:
        training_rows = count_training_rows(sample.total, job.options.test_last, source.name)
        table = sample.table.select(np.flatnonzero(sample.positions < training_rows))
        super().__init__(table, source.test_part, job, sampled_from=training_rows)
        self.announce()
        self._source = source

        assert self.training.positions is not None
        rows = ChunkRows(
            table, self.training, sample.positions[self.training.positions], hash_rows_64(self.training.x)
        )
        share = self._share_to_hold_out(training_rows)
        hold_out_rule = learn_hold_out_rule(self.dependences[0], rows, share)
        is_held_out = hold_out_rule.holds_out(rows)
        self.training = self.training.select(~is_held_out)
        # Whole groups may be far more rows than a score needs.
        scored_share = 2 * share / max(is_held_out.mean(), 1e-9)

        encoding = self.fit_encoding(self.training)
        encoder = ChunkEncoder(encoding, hold_out_rule, scored_share, self.cell_limits, training_rows)
        self._encoded, summaries = self._encode_whole_table(encoder)
        self._held_out = join_examples([summary.held_out for summary in summaries])
        if self.calibration is not None:
            self.calibration.unlearnt = self._held_out
        last_rows = join_examples([summary.test for summary in summaries])
        if len(last_rows):
            self.test = last_rows

    def splits(self, max_folds: int | None = None) -> list[Split]:
        if self.test is not None:
            return super().splits()
        if not len(self._held_out):
            return [Split(None, [])]
        scored_on = "last" if self.splitter.kind == "time" else "held-out"
        folds = [Fold(self.training, self._held_out)]
        return [Split(scored_on, folds, kind=self.splitter.kind, question=self.splitter.question)]

    def _choose_dependences(self) -> list[Dependence]:
        """There is only one model to score, so only the more cautious split is made."""
        return sorted(self._inference.dependences, key=lambda dependence: dependence.split == "random")[:1]

    def _share_to_hold_out(self, training_rows: int) -> float:
        """A score takes about as many rows as the sample has. Intervals alone need far fewer."""
        options = self.job.options
        if options.start_from is not None:
            return 0
        wanted_rows = len(self.training)
        if self.test is not None or options.test_last:
            wanted_rows = INTERVAL_ROWS if self.classes is None else 0
        return min(MAX_HELD_OUT_SHARE, wanted_rows / training_rows)

    def encode(self, examples: Examples) -> EncodedRows:
        """Returns the whole table, which is encoded already. The examples are only a sample of it."""
        return self._encoded

    def choose_recipes(self, examples: Examples, rows: EncodedRows) -> EnsemblePlan:
        return plan_for_huge_table(rows.shape, self.job.options.recipe_options)

    def _encode_whole_table(self, encoder: ChunkEncoder) -> tuple[StreamedRows, list[ChunkSummary]]:
        """Returns the encoded training rows, and what was set aside of each chunk."""
        encoding = encoder.encoding
        cluster = self.job.resources.cluster
        is_full_batch = self.job.options.recipe_options.overrides.get("solver") in FULL_BATCH_NAMES
        store: DiskCache | ShardedRows
        if cluster is not None and is_full_batch and isinstance(self._source, DaskSource):
            store, summaries = _store_on_workers(self._source, encoder, cluster)
        else:
            store, summaries = self._store_in_a_file(encoder)

        notes = merge_remarks(remark for summary in summaries for remark in summary.remarks)
        wild = join_examples([summary.wild for summary in summaries])
        notes += describe_wild_cells(self.schema, wild, self.cell_limits, are_test_rows=False)
        self.job.printer.print_facts([(tr("Note"), note) for note in notes])
        if self.job.options.start_from is None:  # The sample may have missed a column's extremes.
            extremes = np.concatenate([summary.extremes for summary in summaries])
            encoding = replace(encoding, ranges=column_ranges(extremes))
        fingerprints = np.concatenate([summary.fingerprints for summary in summaries])
        rows = StreamedRows(encoding, encoding.data_shape(len(store)), fingerprints, store)
        return rows, summaries

    def _store_in_a_file(self, encoder: ChunkEncoder) -> tuple[DiskCache, list[ChunkSummary]]:
        """A table that is in memory already gets a file in memory too."""
        folder = files.scratch_folder() or gettempdir()
        file = io.BytesIO() if self._source.is_in_memory else TemporaryFile(dir=folder)  # noqa: SIM115 (The job closes it.)
        cache = DiskCache(
            self.job.temporary_files.enter_context(file), encoder.block_to_rows, encoder.encoding.width
        )
        all_rows = encoder.training_rows + self.job.options.test_last
        summaries = []
        with self.job.printer.progress_bar(translatable("Reading")) as bar:
            for block, summary in self._source.map(encoder.encode_chunk):
                try:
                    cache.add(block)
                except OSError as error:
                    raise DataError(
                        tr(
                            "The rows can't be kept in {folder} while they train ({reason}): "
                            "free {gigabytes:.1f} GB there, or name another folder in TMPDIR.",
                            folder=folder,
                            reason=error.strerror,
                            gigabytes=all_rows * block[0].nbytes / 1000000000.0,
                        )
                    ) from None
                summaries.append(summary)
                bar.advance(summary.stop / all_rows)
        return cache, summaries


def _store_on_workers(
    source: DaskSource, encoder: ChunkEncoder, cluster: Cluster
) -> tuple[ShardedRows, list[ChunkSummary]]:
    """Leaves each encoded partition on a worker, so that the rows never pass through this machine."""
    chunks = [cluster.start(encoder.encode_chunk, chunk) for chunk in source.delayed_chunks()]
    shards = [
        cluster.start(lambda chunk: encoder.block_to_rows(chunk.block), chunk.future) for chunk in chunks
    ]
    summaries_by_position = dict(cluster.run([(attrgetter("summary"), chunk) for chunk in chunks]))
    summaries = [summaries_by_position[position] for position in range(len(chunks))]
    filled_shards = [shard for shard, summary in zip(shards, summaries, strict=True) if summary.training_rows]
    return ShardedRows(cluster, filled_shards, sum(summary.training_rows for summary in summaries)), summaries
