"""`train` takes any data through the same steps.

open → split → fit the encoding → choose recipes → fit the ensemble → score → save
"""

from typing import TYPE_CHECKING, Unpack

from deltaprop.data.read_options import ColumnNames
from deltaprop.errors import SettingError
from deltaprop.keywords import checks_keywords, obeys_lang
from deltaprop.language import tr
from deltaprop.models.model import Model
from deltaprop.pipeline.fitting import fit_final_model
from deltaprop.pipeline.job import Job
from deltaprop.pipeline.options import TrainKeywords, parse_options
from deltaprop.pipeline.preparation import define_problem, open_training_data
from deltaprop.pipeline.problem import Problem
from deltaprop.pipeline.scoring import record_scores, score_splits
from deltaprop.pipeline.splitting import Split
from deltaprop.runtime.cluster import connect
from deltaprop.tables import classic_network

if TYPE_CHECKING:
    from deltaprop.pipeline.comparing import Comparison


@obeys_lang
@checks_keywords
def train(data: object, target: ColumnNames = None, **keywords: Unpack[TrainKeywords]) -> Model:
    """Trains a model on a table or on images, and scores it on data that it never saw.

    Whatever you leave out is chosen to suit the data. After Ctrl-C, the model so far is returned and saved.

    Args:
        data: "mnist", a file, several files, a folder, a data frame, a dictionary, or a pair (x, y).
        target: The column or columns to predict, by name or by position from 0.
        test: Data to score on. Without any, other networks are scored on rows that they never saw.
        test_sheet: Scores on this sheet, or these variables, of the test file or else of the data.
        test_last: Scores on this many rows or images from the end of the data.
        kind: "table" or "images", for rows of 784 numbers, which could be either.
        task: "regression" or "classification".
        drop, keep: Columns to leave out, and columns to use although they look like identifiers or leaks.
        inputs: The only columns to use, such as "a,b,3-58".
        time, group: The column that orders the rows in time, or that says which rows repeat one specimen.
        split: "random", "time" or "group": which rows are held out, for stopping, selection and the score.
        level: The share of new rows that the interval from `lower` to `upper` is to hold. By default, 0.9.
        ahead: Forecasts this many steps of the target.
        series: For a forecast, the column that names each row's series.
        known: For a forecast, the columns whose future is given.
        lags: Forecasts the target from this many of its last values.
        sheet: A workbook's sheet, or the variables of a .mat or .npz file.
        encoding, header, decimal, dates: A file's encoding, header row, decimal mark, and "dmy" or "mdy".
        preset: "fast", "default" or "best".
        plain: Trains one network, on the columns or the pixels as they are.
        hidden: The size of each hidden layer, or 0 for none.
        activation, loss, solver, rate, batch, dropout, epochs: These override the recipe, as in `Network`.
            With any of them or `hidden`, a table gets that one kind of network.
        init: So does this. With "ga", "pso", a `GeneticAlgorithm` or a `ParticleSwarm`, a search finds the
            starting weights. Unless you give `plain` and `hidden`, it also brings the classic BP network.
        population, generations: The size and the length of that search. By default, 50 and 100.
        stop_after: Ends each network's training after this epoch. The rate's schedule still spans `epochs`,
            so this repeats a run that was stopped there.
        seed: Repeats a run. Without it, a seed is drawn and printed.
        start_from: A model, or its file, to go on training from. It is left unchanged.
        output: A file to save the model to, or a folder to save it in under a free name.
        report: An HTML file for the scores and charts, an .xlsx file for their numbers, or a list of both.
        figures: A folder to save each chart in, at print quality.
        figure_format: "png", which is the default, "svg" or "pdf", or several of them.
        compare: Also scores the usual other models of a table on the same rows, in `scores["comparison"]`.
        verbose: With False, nothing is printed.
        lang: The language of the messages and the report, "en" or "zh". By default it is the system's.
        callback: Gets a `Progress` after each epoch. It may raise KeyboardInterrupt to stop as Ctrl-C does.
        checkpoint: A file to keep the run in until it ends. True names one after the output.
        resume: Like `checkpoint`, but the run goes on from that file if it is there.
        scheduler: A Dask scheduler's address, or a client.
        device: "cuda" trains on a GPU, as does data that is on one.

    Returns:
        The model. Its `scores` say how well it does, and its `recipe` says how it was trained.

    Example:
        >>> import deltaprop as dp
        >>> rows = {"x": range(40), "y": [x * x for x in range(40)]}
        >>> model = dp.train(rows, target="y", preset="fast", seed=0, verbose=False)
        >>> model.scores["scored_on"], model.scores["r2"] > 0.99
        ('cross-validation', True)
    """
    options = parse_options(data, target, keywords)
    with connect(options.scheduler) as cluster:
        # 1. Open the data, which decides whether it is a table or images.
        source = open_training_data(data, options, cluster)
        # After Ctrl-C, the job leaves this block early, and keeps the best model so far.
        with Job(source, options, cluster) as job:
            problem = define_problem(source, job)
            # 2. Split off the examples that the score will come from.
            splits = problem.splits()
            comparison = _plan_comparison(problem, splits) if options.compare else None
            # 3 to 5. Fit the encoding, choose the recipes, and fit the ensemble.
            with job.timing_the_training():
                model = fit_final_model(problem, job)
            _explain_classic_choices(model, job)
            # 6. Score, and learn the prediction intervals from the held-out errors.
            scored = score_splits(model, problem, splits)
            record_scores(model, problem, scored)
            if comparison is not None:
                comparison.add_to(model, scored)
    # 7. Save the job's model, and return it.
    return job.finish()


def _explain_classic_choices(model: Model, job: Job) -> None:
    """Prints what --init ga or pso chose besides the start, and keeps that for the report."""
    options = job.options
    is_table = model.encoding.kind == "table" and not (options.table.ahead or options.table.lags)
    note = classic_network.describe_choices(options.recipe_options, model.recipe.get("solver", ""), is_table)
    if note:
        model.recipe["note"] = note
        job.printer.print_facts([(tr("Note"), note)])


def _plan_comparison(problem: Problem, splits: list[Split]) -> "Comparison":
    """scikit-learn is slow to import, so that waits until a comparison is asked for."""
    try:
        from deltaprop.pipeline.comparing import Comparison
    except ImportError as error:
        raise SettingError(
            tr(
                "--compare needs scikit-learn, which can't be imported ({error}): "
                "install it with 'pip install scikit-learn', or leave --compare out.",
                error=error,
            )
        ) from None
    return Comparison(problem, splits)
