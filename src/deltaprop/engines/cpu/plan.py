"""A plan says how to run a job: which zeros to skip, how to store each layer, and how to share the work."""

from typing import NamedTuple

from deltaprop.maths.dropout import Dropout
from deltaprop.maths.optimizers import Optimizer

ROW_GROUP = 4  # A share's rows are a multiple of this.


class Purpose(NamedTuple):
    """A purpose says what a job computes. The default is to predict, or to sum the loss."""

    gradient: bool = False
    optimizer: Optimizer | None = None
    dropout: Dropout | None = None
    curvature: bool = False

    @property
    def has_backward_pass(self) -> bool:
        return self.gradient or self.curvature or self.optimizer is not None

    @property
    def slots(self) -> int:
        """Returns how many numbers of optimizer state each weight has."""
        return 0 if self.optimizer is None else self.optimizer.slots

    def dropout_rate(self, layer: int) -> float:
        """Returns the fraction of a layer's outputs that are dropped. The last layer drops none."""
        if self.dropout is None or layer >= len(self.dropout.rates):
            return 0.0
        return self.dropout.rates[layer]


class LayerPlan(NamedTuple):
    """This says how one layer is stored, and how its work is shared. There are three ways to share it:

    - Without `boundaries`, each share does every product for its own rows.
    - With them, share s finds the gradient for the inputs from boundaries[s] to boundaries[s + 1].
    - If the layer also `has_owners`, that share does those inputs' forward and backward products too.
    """

    skips_zero_inputs: bool = False
    skips_zero_deltas: bool = False
    is_transposed: bool = False  # It stores Wᵀ, because its outputs are too few to fill vectors.
    boundaries: tuple[int, ...] = ()
    has_owners: bool = False

    @property
    def span_count(self) -> int:
        """Returns how many spans the boundaries cut the inputs into, or zero if there are none."""
        return max(0, len(self.boundaries) - 1)


class Plan(NamedTuple):
    capacity: int  # A chunk has at most this many rows.
    has_several_chunks: bool  # It tells whether a step may need more than one chunk.
    shares: int
    row_shares: int  # This many of the shares take rows.
    layers: tuple[LayerPlan, ...]
    log2_chunk_cycles: int = 0  # A chunk takes about two to this power of cycles.
    # If the first layer learns by `kernels.online`, this is the value that most inputs have.
    background: float | None = None
