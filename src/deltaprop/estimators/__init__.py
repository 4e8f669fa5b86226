"""This package offers scikit-learn's MLP estimators, trained by deltaprop's engines."""

from deltaprop.estimators.classifier import MLPClassifier
from deltaprop.estimators.regressor import MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
