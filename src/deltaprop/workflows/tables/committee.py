"""A committee of networks on rows in memory, and choosing which kinds to keep."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations

import numpy as np

from deltaprop.models.tables.encoding import TableEncoding
from deltaprop.models.tables.examples import fingerprints
from deltaprop.models.tables.model import TableModel
from deltaprop.models.tables.schema import Examples
from deltaprop.workflows.means import Means
from deltaprop.workflows.tables.candidates import Candidate, Shape
from deltaprop.workflows.tables.members import Arrays, Member
from deltaprop.workflows.tables.team import Team

LEAST_GAIN = 0.998  # of the validation error, for one more kind of member


def shape_of(encoding: TableEncoding, rows: int) -> Shape:
    classes = encoding.schema.classes
    outputs = len(encoding.scales) if classes is None else len(classes) if len(classes) > 2 else 1
    return Shape(rows, encoding.smooth_width, encoding.width, outputs, classes is not None)


def model_of(members: Sequence[Member], encoding: TableEncoding, seen: np.ndarray) -> TableModel:
    """Those without ramps get zero weights for them, so that all share one encoding."""
    networks = [member.network for member in members if member.network is not None]
    width = max(network.sizes[0] for network in networks)
    for network in networks:
        network.weights[0] = np.pad(network.weights[0], ((0, width - network.sizes[0]), (0, 0)))
        network.threads, network.device = None, "cpu"
    encoding = replace(encoding, features=encoding.features[:width])
    counts = Counter(member.candidate for member in members)
    kinds = [{"count": count, **kind.as_dict()} for kind, count in counts.items()]
    recipe = {"encoding": encoding.kind, "members": kinds}
    return TableModel(networks, encoding, encoding.schema.classes, recipe, None, seen)


class Committee:
    """Encodes some examples, and trains networks on them."""

    def __init__(self, encoding: TableEncoding, examples: Examples, means: Means | None = None) -> None:
        self.encoding, self._examples, self.shape = encoding, examples, shape_of(encoding, len(examples.y))
        self._x, self._y = encoding.encode(examples.raw), encoding.targets(examples.y)
        self.supply = Arrays(self._x, self._y)
        self.train = Team(self.supply, self.shape, means or Means()).train

    def held_out_outputs(self, members: Sequence[Member]) -> np.ndarray:
        """For each row, the outputs of the member that held it out; NaN if none did."""
        outputs = np.full((self.shape.rows, self.shape.outputs), np.nan)
        for member in members:
            assert member.network is not None
            outputs[member.held_out] = member.network.forward(
                self._x[member.held_out, : member.network.sizes[0]]
            )
        return outputs

    def error(self, outputs: np.ndarray) -> float:
        """The mean squared error of quantities or probabilities: steadier than a count of mistakes."""
        y = self._y.reshape(len(self._y), -1)
        truth = np.eye(self.shape.outputs)[self._y] if self.shape.classifies and self.shape.outputs > 1 else y
        return float(np.nanmean((outputs - truth) ** 2))

    def best_kinds(self, members: Sequence[Member]) -> list[Member]:
        """The members of those candidates whose mean does best on the rows that each held out."""
        kinds = list(dict.fromkeys(member.candidate for member in members))
        if len(kinds) > 1:
            outputs = {
                kind: self.held_out_outputs([m for m in members if m.candidate == kind]) for kind in kinds
            }

            def error(chosen: Sequence[Candidate]) -> float:
                return self.error(np.mean([outputs[kind] for kind in chosen], axis=0)) / LEAST_GAIN ** len(
                    chosen
                )

            kinds = list(min((each for size in (1, 2, 3) for each in combinations(kinds, size)), key=error))
        return [member for member in members if member.candidate in kinds]

    def model(self, members: Sequence[Member]) -> TableModel:
        return model_of(members, self.encoding, self.seen)

    @cached_property
    def seen(self) -> np.ndarray:
        return fingerprints(self._examples)
