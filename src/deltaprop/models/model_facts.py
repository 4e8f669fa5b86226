"""This module describes a model in words, for its report."""

from collections import Counter
from collections.abc import Iterable, Sequence

from deltaprop.language import tr, translatable
from deltaprop.metrics.summary import Fact, list_in_words
from deltaprop.models.ensemble import Ensemble
from deltaprop.models.migrations import Description
from deltaprop.network import Network

MAX_INPUTS_LISTED = 100
# The features are counted by their formula, and each count is followed by its words here.
FORMULA_WORDS = {
    "line": translatable("for the scaled numbers themselves"),
    "log": translatable("for logarithms of columns with a long tail"),
    "wave": translatable("for the cycles of dates, such as the week"),
    "equals": translatable("for categories (one-hot encoding)"),
    "empty": translatable("for marking empty cells"),
    "effect": translatable("for the mean effect of each category (target encoding)"),
    "ramp": translatable(
        "for pieces of a number's range, which let a network bend sharply (piecewise-linear encoding)"
    ),
}


def describe_model(ensemble: Ensemble, recipe: Description) -> list[Fact]:
    members = recipe.get("members", [recipe])
    inputs = recipe.get("inputs", [])
    listed_inputs = "; ".join(inputs[:MAX_INPUTS_LISTED])
    if len(inputs) > MAX_INPUTS_LISTED:
        listed_inputs = tr(
            "{listed_inputs}; and {count:,} more",
            listed_inputs=listed_inputs,
            count=len(inputs) - MAX_INPUTS_LISTED,
        )
    facts = [
        (tr("Networks"), _describe_networks(ensemble.networks)),
        (
            tr("Inputs"),
            tr("the last {lags:,} values", lags=recipe["lags"]) if "lags" in recipe else listed_inputs,
        ),
        (tr("Features"), _describe_features(ensemble)),
        (
            tr("Dropped"),
            "; ".join(
                tr("{name} ({reason})", name=name, reason=tr(reason))
                for name, reason in recipe.get("dropped", {}).items()
            ),
        ),
        (tr("Solver"), _join_distinct(str(member.get("solver", "")) for member in members)),
        (tr("Initialiser"), _join_distinct(str(member.get("init", "")) for member in members)),
        (
            tr("Search"),
            _join_distinct(_describe_search(member.get("init_search") or {}) for member in members),
        ),
        (tr("Note"), recipe.get("note", "")),
        (tr("Seed"), str(recipe.get("seed", ""))),
    ]
    return [(name, text) for name, text in facts if text]


def _describe_search(settings: Description) -> str:
    """Lists the settings of a search for starting weights, which a paper has to state."""
    return ", ".join(f"{name} {value}" for name, value in settings.items() if value is not None)


def _describe_features(ensemble: Ensemble) -> str:
    """Explains why the networks have another number of inputs than the data has columns or pixels."""
    encoding = ensemble.encoding
    if encoding.kind != "table":
        return tr("A network takes {encoding}.", encoding=encoding)
    from deltaprop.models.table_prediction import table_encoding  # Images don't need Polars.

    encoding = table_encoding(ensemble)
    if encoding.schema.lags:
        return tr(
            "A network takes {encoding}. Any calendar and other columns count among them.", encoding=encoding
        )
    formulas = [feature.formula for feature in encoding.features]
    if formulas == ["line"] * len(encoding.schema.inputs):
        return tr("A network takes each column as it is, after centring and scaling.")
    counts = Counter(tr(FORMULA_WORDS.get(formula, translatable("of other kinds"))) for formula in formulas)
    parts = list_in_words([f"{count:,} {words}" for words, count in counts.items()])
    return tr(
        "The columns are encoded before they reach a network, so its inputs are {encoding}: {parts}.",
        encoding=encoding,
        parts=parts,
    )


def _describe_networks(networks: Sequence[Network]) -> str:
    """Counts the networks of each kind, in a text like "5 of 8-64-1 (relu, identity)"."""
    counts = Counter[str]()
    for network in networks:
        sizes = "-".join(map(str, network.sizes))
        counts[f"{sizes} ({_join_distinct(network.activations)})"] += 1
    return "; ".join(tr("{count} of {kind}", count=count, kind=kind) for kind, count in counts.items())


def _join_distinct(names: Iterable[str]) -> str:
    """Lists each name once, in the order in which they first appear."""
    return ", ".join(dict.fromkeys(names))
