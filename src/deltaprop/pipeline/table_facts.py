"""This module tells the user what was made of a table's columns, and which option changes each choice."""

from deltaprop.data.columns import KIND_NAMES
from deltaprop.language import tr
from deltaprop.metrics.summary import Fact
from deltaprop.series.schema import SeriesSchema
from deltaprop.tables.inference import Inference
from deltaprop.tables.options import AS_ASKED
from deltaprop.tables.words import list_some


def describe_columns(inference: Inference) -> list[Fact]:
    facts = [(tr("Target"), _describe_task(inference)), *_describe_inputs(inference)]
    if inference.dropped:
        listed = list_some(
            [tr("{name} ({reason})", name=name, reason=tr(why)) for name, why in inference.dropped.items()]
        )
        were_chosen = any(why != AS_ASKED for why in inference.dropped.values())
        were_chosen &= not isinstance(inference.schema, SeriesSchema) or inference.schema.ahead > 0
        facts.append(
            (tr("Dropped"), tr("{listed}. --keep NAME keeps one.", listed=listed) if were_chosen else listed)
        )
    return facts


def record_columns(inference: Inference) -> dict[str, object]:
    """Returns the same choices, as the model's `recipe` records them."""
    schema = inference.schema
    record: dict[str, object] = {
        "task": "classification" if schema.classifies else "regression",
        "targets": list(schema.target_names),
        "inputs": list(schema.input_names),
        "dropped": inference.dropped,
    }
    for dependence in inference.dependences:
        if dependence.split == "time" and dependence.columns and not dependence.is_within_classes:
            record["time"] = {"name": dependence.columns[0].name, "kind": dependence.columns[0].kind}
    return record


def _describe_task(inference: Inference) -> str:
    schema = inference.schema
    task = tr("regression")
    if isinstance(schema, SeriesSchema):
        task = (
            tr("forecasting {horizon:,} steps ahead", horizon=schema.horizon)
            if schema.horizon > 1
            else tr("forecasting 1 step ahead")
        )
    other_task = "classification"
    if schema.classes is not None:
        task = tr("classification into {count} classes", count=len(schema.classes))
        other_task = "regression"
    if inference.task_reason:
        task = tr(
            "{task}, since {task_reason}. --task {other_task} changes that.",
            task=task,
            task_reason=inference.task_reason,
            other_task=other_task,
        )
    return tr("{name}: {text}", name=", ".join(schema.target_names), text=task)


def _describe_inputs(inference: Inference) -> list[Fact]:
    schema = inference.schema
    if isinstance(schema, SeriesSchema):
        return _describe_window(schema)
    facts: list[Fact] = []
    for kind in ("number", "boolean", "category", "date"):
        if names := [column.name for column in schema.inputs if column.kind == kind]:
            text = tr("{name}: {text}", name=tr(KIND_NAMES[kind]), text=list_some(names))
            facts.append(("" if facts else tr("Inputs"), text))
    return facts


def _describe_window(schema: SeriesSchema) -> list[Fact]:
    window = tr("its last {lags:,} values. --lags N changes that.", lags=schema.lags)
    if schema.has_calendar:
        window = tr("its last {lags:,} values, and the calendar. --lags N changes that.", lags=schema.lags)
    facts = [(tr("Inputs"), window)]
    for is_known, role in ((True, tr("known in advance")), (False, tr("through their past"))):
        if names := [each.column.name for each in schema.covariates if each.is_known == is_known]:
            facts.append(("", tr("{name}: {text}", name=role, text=list_some(names))))
    return facts
