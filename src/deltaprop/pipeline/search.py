"""`search` takes the steps of `train`, but finds its recipes by trying many of them."""

from typing import Unpack, cast

from deltaprop.checks import check_number
from deltaprop.data.image_source import ImageSource
from deltaprop.data.read_options import ColumnNames
from deltaprop.errors import SettingError
from deltaprop.keywords import checks_keywords, obeys_lang
from deltaprop.language import tr
from deltaprop.models.model import Model
from deltaprop.pipeline.fitting import fit_final_model
from deltaprop.pipeline.job import Job
from deltaprop.pipeline.options import SearchKeywords, TrainKeywords, parse_options
from deltaprop.pipeline.preparation import define_problem_in_memory, open_training_data
from deltaprop.pipeline.scoring import record_scores, score_split, score_splits
from deltaprop.pipeline.tuning import Tuner
from deltaprop.runtime.cluster import connect


@obeys_lang
@checks_keywords
def search(
    data: object, target: ColumnNames = None, *, seconds: float = 60, **keywords: Unpack[SearchKeywords]
) -> Model:
    """Trains a model of a table, after trying other sizes, rates and regularisation for a while.

    Args:
        data: A table, in any form that `train` takes.
        target: The column or columns to predict, by name or by position from 0.
        seconds: About how long the search may take.
        test, test_sheet, test_last, kind, task, lags: These describe the table, as for `train`.
        drop, keep, inputs, time, group, split, level, ahead, series, known: So do these.
        sheet, encoding, header, decimal, dates: These say how to read it, as for `train`.
        seed, output, report, verbose, lang, scheduler: These are as for `train` too.

    Returns:
        The model. Its `recipe["search"]` lists every candidate, with the best first.

    Example:
        >>> import deltaprop as dp
        >>> rows = {"x": range(40), "y": [x * x for x in range(40)]}
        >>> model = dp.search(rows, target="y", seconds=1, seed=0, verbose=False)
        >>> model.scores["scored_on"]
        'held-out'
    """
    seconds = check_number("seconds", seconds, "(0, inf)")
    options = parse_options(data, target, cast(TrainKeywords, {**keywords, "device": "cpu"}))
    with connect(options.scheduler) as cluster:
        source = open_training_data(data, options, cluster)
        if isinstance(source, ImageSource):
            raise SettingError(
                tr("search is for tables: for images, use train with --preset best, or give --kind table.")
            )
        with Job(source, options, cluster) as job:
            problem = define_problem_in_memory(source.read(), source.test_part, job)
            split, *other_splits = problem.splits(max_folds=1)
            # The search sees only the examples that aren't scored. Its winners may then learn from all.
            tuner = Tuner(problem, split, job, seconds)
            model = tuned_model = tuner.run()
            if tuner.needs_refit:
                model = fit_final_model(problem, job, tuner.plan_for_refit())
            model.recipe["search"] = tuner.leaderboard()
            scored = []
            if split.folds:
                scored.append(
                    score_split([tuned_model if split.needs_fold_models else model], problem, split)
                )
            # A second score takes time, so it is made only if it may be the more cautious one.
            cautious_splits = [other for other in other_splits if other.kind != "random"]
            scored += score_splits(model, problem, cautious_splits, tuner.plan_for_refit())
            record_scores(model, problem, scored)
    return job.finish()
