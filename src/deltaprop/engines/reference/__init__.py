"""The reference engine: `backpropagation` is the mathematics, and `engine` feeds it batches."""

from deltaprop.engines.reference.engine import Stepper, Summer, predict, predict_if_ready

__all__ = ["Stepper", "Summer", "predict", "predict_if_ready"]
