"""One step unit learns AND by the perceptron rule, and fails on XOR.

The unit draws one straight line. The rule finds a line that separates the classes if there is one,
and for XOR there is none. A step has no slope, so this is the one experiment with no gradient.
"""

import numpy as np

from deltaprop import plots
from deltaprop.lab import Result
from deltaprop.language import tr


class Perceptron:
    """A perceptron answers 1 if its weighted sum is above zero, and otherwise 0."""

    def __init__(self, inputs: int, seed: int) -> None:
        self.weights = np.random.default_rng(seed).uniform(-0.5, 0.5, inputs)
        self.bias = 0.0

    def classify(self, x: np.ndarray) -> np.ndarray:
        return np.where(x @ self.weights + self.bias > 0, 1, 0)

    def learn(self, x: np.ndarray, y: np.ndarray, rate: float) -> int:
        """Trains for one epoch, and returns how many rows it got wrong on the way."""
        mistakes = 0
        for row, target in zip(x, y, strict=True):
            error = int(target - self.classify(row))
            self.weights += rate * error * row
            self.bias += rate * error
            mistakes += abs(error)
        return mistakes


def run(epochs: int = 30, rate: float = 0.1, seed: int = 0) -> Result:
    x = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    accuracy = {}
    mistakes = {}
    pictures = {}
    for gate, y in {"AND": np.array([0, 0, 0, 1]), "XOR": np.array([0, 1, 1, 0])}.items():
        unit = Perceptron(2, seed)
        mistakes[gate] = [unit.learn(x, y, rate) for _ in range(epochs)]
        accuracy[gate] = float(np.mean(unit.classify(x) == y))
        pictures[gate.lower()] = plots.boundary(unit.classify, x, y, title=gate)
        print(
            tr(
                "{gate}: wanted {y}, got {answers}, accuracy {accuracy:.0%}",
                gate=gate,
                y=y,
                answers=unit.classify(x),
                accuracy=accuracy[gate],
            )
        )
    print(tr("No straight line separates the classes of XOR: it needs a hidden layer."))

    pictures["mistakes"] = plots.curves(mistakes, tr("mistakes in the epoch"))
    return Result("perceptron", {"accuracy": accuracy["AND"], "xor_accuracy": accuracy["XOR"]}, pictures)


if __name__ == "__main__":
    run().save()
