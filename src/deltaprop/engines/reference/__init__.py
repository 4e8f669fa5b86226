"""This is the reference engine. `backpropagation` is the mathematics, and `engine` feeds it batches."""

from deltaprop.engines.reference.engine import LossEvaluator, Stepper, predict, predict_if_ready

__all__ = ["LossEvaluator", "Stepper", "predict", "predict_if_ready"]
