"""These are the first steps of a job: opening the data, and reading it into a `Problem`."""

from dataclasses import replace
from typing import TYPE_CHECKING

from deltaprop.data.image_source import ImageSource
from deltaprop.data.opening import AnySource, Opener, as_table
from deltaprop.data.read_options import ColumnNames, ReadOptions
from deltaprop.data.source import refuse_unused_options
from deltaprop.errors import SettingError
from deltaprop.language import tr
from deltaprop.pipeline.image_problem import ImageProblem
from deltaprop.pipeline.job import Job
from deltaprop.pipeline.options import JobOptions, TrainKeywords, parse_options
from deltaprop.pipeline.problem import Problem
from deltaprop.runtime.cluster import Cluster

if TYPE_CHECKING:  # Polars is slow to import, and images don't need it.
    from deltaprop.data.table import Table
    from deltaprop.data.table_source import TableSource
    from deltaprop.pipeline.series_problem import SeriesProblem
    from deltaprop.pipeline.table_problem import TableProblem


def preview_problem(data: object, target: ColumnNames, keywords: TrainKeywords) -> Problem:
    """Returns what `train` would make of the data. It trains nothing, and prints nothing."""
    options = replace(parse_options(data, target, keywords), verbose=False)
    source = open_training_data(data, options, cluster=None)
    with Job(source, options, cluster=None) as job:
        problem = define_problem(source, job)
    return problem


def open_training_data(data: object, options: JobOptions, cluster: Cluster | None) -> AnySource:
    """Returns the data's source, whose test part is what the user wants to score on."""
    table_options = options.table.for_tables_only()
    opener = Opener(options.read, options.target, "table" if table_options else None, cluster)
    # With --test, the test sheet is in the test file, so every sheet of the data may be learnt from.
    training_options = options.read if options.test is None else replace(options.read, test_sheet=None)
    source = _open_as_stated(data, options, replace(opener, options=training_options))
    if table_options and isinstance(source, ImageSource):
        raise SettingError(
            tr(
                "The data is images, and --{table_options} is for tables: leave it out.",
                table_options=table_options[0],
            )
        )

    if options.test_last:
        source.replace_test_part(None)
    elif options.read.test_sheet is not None:
        _open_test_sheet(data if options.test is None else options.test, source, options.read)
    elif options.test is not None:
        _open_test_data(options.test, source, opener, options.kind)
    elif source.test_part is not None and source.test_part.is_known_to_lack_labels:
        source.replace_test_part(None)  # Kaggle's test file can't be scored.
    refuse_unused_options([source, source.test_part or source])
    return source


def define_problem(source: AnySource, job: Job) -> Problem:
    """Reads the data, and tells the user what was made of it."""
    if isinstance(source, ImageSource):
        problem = ImageProblem(source, job)
        problem.announce()
        return problem
    if _is_series(job.options) or not source.is_large:
        return define_problem_in_memory(source.read(), source.test_part, job)
    # These are slow to import, and only a large table needs them.
    from deltaprop.data.sampling import sample_table
    from deltaprop.pipeline.streamed_problem import StreamedProblem

    sample = sample_table(source, needs_targets=job.options.start_from is None)
    if len(sample.table) == sample.total:  # The table is very wide, but short.
        return define_problem_in_memory(sample.table, source.test_part, job)
    return StreamedProblem(source, sample, job)


def define_problem_in_memory(
    table: "Table", test_source: "TableSource | None", job: Job
) -> "TableProblem | SeriesProblem":
    # Each kind of problem is slow to import, so only the one that is needed is loaded.
    problem: TableProblem | SeriesProblem
    if _is_series(job.options):
        from deltaprop.pipeline import series_problem

        problem = series_problem.SeriesProblem(table, test_source, job)
    else:
        from deltaprop.pipeline import table_problem

        problem = table_problem.read_table_problem(table, test_source, job)
    problem.announce()
    return problem


def _is_series(options: JobOptions) -> bool:
    from deltaprop.pipeline.table_problem import earlier_encoding

    encoding = earlier_encoding(options)
    return bool(options.table.lags or options.table.ahead) if encoding is None else encoding.schema.lags > 0


def _open_as_stated(data: object, options: JobOptions, opener: Opener) -> AnySource:
    """Opens the data as the kind that the options call for. If they call for none, the data decides."""
    kind = _stated_kind(options)
    if kind != "table":
        return opener.open(data, kind)
    if options.kind == "table":
        return opener.open_table(data)
    if options.start_from is not None:
        # Polars is slow to import, and images don't need it.
        from deltaprop.models.table_prediction import open_for_schema, table_encoding

        return open_for_schema(data, table_encoding(options.start_from).schema, opener)
    # Only --task regression is left. Without a target, a CSV file of images must find its own labels.
    if options.target is None:
        return as_table(opener.open(data))
    return opener.open_table(data)


def _open_test_data(data: object, source: AnySource, opener: Opener, kind: str | None) -> None:
    """Opens the test data as the same kind as the training data, and makes it that data's test part."""
    if isinstance(source, ImageSource):
        images = opener.open_images(data)
        source.replace_test_part(images.test_part or images)
        return
    # Polars is slow to import, and images don't need it.
    from deltaprop.data.table_source import FileTableSource

    # The test table's targets are found by the names that they have in the training table.
    opener = replace(opener, target=None)
    if isinstance(source, FileTableSource):
        table = opener.open_table(data)
    else:
        # Arrays and images may be tested on a CSV file of images, whose labels can be first or last.
        table = as_table(opener.open(data, kind))
    source.replace_test_part(table.test_part or table)


def _open_test_sheet(data: object, source: AnySource, options: ReadOptions) -> None:
    """Makes a sheet of this data, or some of its variables, the source's test part."""
    test = Opener(replace(options, sheet=options.test_sheet, test_sheet=None)).open_table(data)
    if isinstance(source, ImageSource) or "test_sheet" not in test.usable_options():
        raise SettingError(
            tr(
                "--test-sheet is for tables in workbooks, and .mat and .npz files, "
                "so {test_name} has no use for it: leave it out.",
                test_name=test.name,
            )
        )
    source.replace_test_part(test)


def _stated_kind(options: JobOptions) -> str | None:
    """Returns the kind of data that the options call for, if they call for one."""
    kinds = {options.kind} - {None}
    if options.start_from is not None:
        kinds.add("table" if options.start_from.encoding.kind == "table" else "images")
    # Quantities are learnt from a table, with a column for each pixel.
    if options.table.task == "regression":
        kinds.add("table")
    if len(kinds) > 1:
        raise SettingError(
            tr("--kind, --task and --from disagree on whether the data is a table: leave one out.")
        )
    return kinds.pop() if kinds else None
