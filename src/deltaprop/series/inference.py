"""This module infers the schema of a series: its times, step, seasons, window and covariates."""

from dataclasses import replace

import numpy as np

from deltaprop.data.columns import Column, infer_column
from deltaprop.data.table import Table
from deltaprop.errors import DataError, SettingError
from deltaprop.language import tr, translatable
from deltaprop.series.backtesting import find_examples
from deltaprop.series.clock_choice import choose_clock, refuse_unreadable_times
from deltaprop.series.covariate_features import fit_covariate_features
from deltaprop.series.future import find_rare_times
from deltaprop.series.known_effects import fit_known_effects
from deltaprop.series.panel import Panel, without_last_steps
from deltaprop.series.schema import Covariate, SeriesSchema
from deltaprop.series.seasons import find_seasons, find_telling_lags
from deltaprop.tables.inference import Inference, check_has_targets
from deltaprop.tables.options import AS_ASKED, TableOptions

MAX_LAGS = 2000
MAX_AHEAD = 2000
MIN_STEPS = 6
SEASONS_IN_WINDOW = 4
WEEKS_IN_DAILY_WINDOW = 8
WINDOW_WITHOUT_SEASON = 24
MAX_COVARIATE_CATEGORIES = 30
MAX_EXAMINED_COVARIATES = 200
MAX_PAST_COVARIATES = 20
MAX_TELLING_LAG = 48
MIN_BLANK_SHARE = 0.5
# A number that is known in advance acts at once, and also with some delay, as the weather does on a building.
KNOWN_NUMBER_LAGS = (0, 1, 2, 3, 6, 12)
ROWS_PER_KNOWN_LAG = 200


def infer_series_schema(table: Table, options: TableOptions, test_last: int) -> Inference:
    """The values of each series' last `test_last` steps play no part."""
    # A column that stands alone, or beside dates, is the target.
    if not table.targets and len(table.columns) <= 2:
        quantities = [name for name in table.columns if infer_column(table, name).kind != "date"]
        table = table.with_targets(quantities) if len(quantities) == 1 else table
    check_has_targets(table)
    named = _find_named_columns(table, options)
    targets = tuple(infer_column(table, name) for name in table.targets)
    for target in targets:
        if target.kind != "number":
            raise DataError(
                tr(
                    "Column {target_name!r} of {table_name} doesn't hold numbers, so it can't be forecast.",
                    target_name=target.name,
                    table_name=table.name,
                )
            )

    taken = {*table.targets, *named["drop"], *named["series"], *named["known"]}
    others = [infer_column(table, name) for name in table.columns if name not in taken][
        :MAX_EXAMINED_COVARIATES
    ]
    known = [_known_column(table, name) for name in named["known"]]
    clock, clock_parts = choose_clock(table, named["time"], others, known, named["series"])
    if clock is None and options.ahead:
        refuse_unreadable_times(table, others)
    others = [column for column in others if column not in (clock, *(part.column for part in clock_parts))]
    wanted = [
        column
        for column in others
        if options.ahead and (not named["inputs"] or column.name in named["inputs"])
    ]
    candidates = [column for column in wanted if _can_help(column)]

    # A first reading, with every column that may help, shows the step and the seasons.
    schema = SeriesSchema(
        layout=tuple(table.columns),
        named=table.named,
        inputs=(),
        targets=targets,
        classifies=False,
        lags=1,
        clock=clock,
        ahead=options.ahead or 0,
        series=tuple(Column(name, "category") for name in named["series"]),
        clock_parts=clock_parts,
        covariates=tuple(Covariate(column, column in known, (1,)) for column in [*known, *candidates]),
    )
    reading = schema.read_panel(table)
    panel = without_last_steps(reading.panel, test_last, table.name)
    seasons = find_seasons(panel, reading.timeline.step)
    panel = replace(panel, season=next(iter(seasons), 1))
    step = reading.timeline.step
    schema = replace(schema, step=step, seasons=seasons, rare_times=find_rare_times(panel, step))
    schema = replace(schema, lags=_choose_window(table, panel, schema, options.lags))
    covariates = _choose_covariates(panel, schema, forced={*named["inputs"], *named["keep"]})
    schema = _with_room_for_effects(replace(schema, covariates=covariates), panel).with_inputs()

    used = {*table.targets, *named["series"], *(covariate.column.name for covariate in covariates)}
    used |= {column.name for column in schema.clock_columns}
    reason = (
        translatable("its past tells nothing more")
        if options.ahead
        else translatable("--lags alone uses only the target")
    )
    dropped = {
        name: AS_ASKED if name in named["drop"] else reason for name in table.columns if name not in used
    }
    return Inference(schema, dropped, notes=[], dependences=[])


def _find_named_columns(table: Table, options: TableOptions) -> dict[str, list[str]]:
    if options.task == "classification" or options.group is not None or options.split not in (None, "time"):
        raise SettingError(
            tr("A series is a quantity, and is split by time: leave out --task, --group and --split.")
        )
    if not options.ahead and (options.keep is not None or options.inputs is not None):
        raise SettingError(
            tr("--lags alone uses only the target: add --ahead, or leave out --keep and --inputs.")
        )
    if (options.ahead or 0) > MAX_AHEAD:
        raise SettingError(
            tr("A model learns at most {max_ahead:,} steps ahead: lower --ahead.", max_ahead=MAX_AHEAD)
        )
    named = {
        name: table.find(getattr(options, name))
        for name in ("drop", "series", "known", "time", "keep", "inputs")
    }
    roles = [*table.targets, *named["drop"], *named["series"], *named["known"], *named["time"]]
    for name in roles:
        if roles.count(name) > 1:
            raise SettingError(
                tr(
                    "Column {name!r} is named in two of --target, --drop, --series, --known and --time.",
                    name=name,
                )
            )
    return named


def _can_help(column: Column) -> bool:
    return column.kind != "date" and len(column.categories) <= MAX_COVARIATE_CATEGORIES


def _known_column(table: Table, name: str) -> Column:
    column = infer_column(table, name)
    if not _can_help(column):
        raise DataError(
            tr(
                "--known takes numbers, yes or no, or up to {max_covariate_categories} categories, "
                "so leave out {name!r}. The calendar is always known.",
                max_covariate_categories=MAX_COVARIATE_CATEGORIES,
                name=name,
            )
        )
    return column


def _choose_window(table: Table, panel: Panel, schema: SeriesSchema, lags: int | None) -> int:
    """Returns two of the long seasons, or several of the short one, as far as the history allows."""
    longest = int((panel.ends - panel.starts[:-1]).max())
    if lags is not None:
        most = min(MAX_LAGS, longest - 2)
        if lags > most:
            raise SettingError(
                tr(
                    "A series is forecast from its last values, at most {most:,} here: lower --lags.",
                    most=max(0, most),
                )
            )
        return lags
    if longest < MIN_STEPS:
        raise DataError(
            tr(
                "The series in {table_name} has only {longest} steps: give at least {min_steps}.",
                table_name=table.name,
                longest=longest,
                min_steps=MIN_STEPS,
            )
        )
    if not schema.seasons:
        return int(np.clip(longest // 5, 2, WINDOW_WITHOUT_SEASON))
    season = schema.seasons[0]
    if len(schema.seasons) == 2:
        return min(2 * schema.seasons[1], MAX_LAGS // season * season)
    is_daily = season in (5, 6, 7)
    count = WEEKS_IN_DAILY_WINDOW if is_daily else SEASONS_IN_WINDOW
    return season * max(1, min(count, longest // (2 * season), MAX_LAGS // season))


def _with_room_for_effects(schema: SeriesSchema, panel: Panel) -> SeriesSchema:
    """If the known columns have strong effects, a sample needs their values over the whole window."""
    # The known columns come first, so the panel has them in the same places as this schema.
    known = tuple(covariate for covariate in schema.covariates if covariate.is_known)
    only_known = replace(schema, covariates=known)
    positions = find_examples(panel, 0)
    if not fit_known_effects(
        only_known, fit_covariate_features(only_known, panel, positions), panel, positions
    ):
        return schema
    deep = tuple(replace(covariate, depth=schema.lags) for covariate in known)
    return replace(schema, covariates=deep + schema.covariates[len(known) :])


def _choose_covariates(panel: Panel, schema: SeriesSchema, forced: set[str]) -> tuple[Covariate, ...]:
    """Keeps every known column, and each other one whose past goes with the target."""
    rows = int(np.count_nonzero(~np.isnan(panel.y[:, 0])))
    most = int(min(MAX_TELLING_LAG, max(2, rows // 8)))
    covariates = []
    empty_shares = np.isnan(panel.covariates[~np.isnan(panel.y[:, 0])]).mean(axis=0)
    for covariate, values, empty_share in zip(
        schema.covariates, panel.filled_covariates.T, empty_shares, strict=True
    ):
        lags = set(find_telling_lags(panel, values, most))
        if covariate.is_known:
            # The window shows the target a season ago, which means more beside the covariate of that time.
            lags |= {0, 1, *(season for season in schema.seasons if season <= schema.lags)}
            if covariate.column.kind == "number" and len(np.unique(values)) > 2:
                lags |= set(KNOWN_NUMBER_LAGS[: rows // ROWS_PER_KNOWN_LAG])
        elif lags or covariate.column.name in forced:
            lags |= {1, *(lag + 1 for lag in lags)}
        if lags:
            keeps_blanks = bool(covariate.is_known and empty_share > MIN_BLANK_SHARE)
            covariates.append(replace(covariate, lags=tuple(sorted(lags)), keeps_blanks=keeps_blanks))
    known_count = sum(covariate.is_known for covariate in covariates)
    return tuple(covariates[: known_count + MAX_PAST_COVARIATES])
