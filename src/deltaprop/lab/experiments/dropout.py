"""A wide network overfits 1,000 images, and less so with dropout.

Both runs learn their images by heart. With half of the hidden units silenced at each step, no unit
can rely on another, and what the network learns carries over better to new images.
"""

from collections.abc import Sequence

import deltaprop as dp
from deltaprop import plots
from deltaprop.lab import Result, Scoreboard
from deltaprop.language import tr

IMAGES = 1000


def run(epochs: int = 40, rate: float = 0.2, hidden: Sequence[int] = (512, 512), seed: int = 0) -> Result:
    x, y, x_test, y_test = dp.load_data("mnist", flat=True, scale=True)
    x = x[:IMAGES]
    y = y[:IMAGES]

    losses = {}
    accuracy = {}
    curves: dict[str, list[float]] = {}
    for name, dropout in {"plain": 0.0, "dropout": 0.5}.items():
        net = dp.Network([784, *hidden, 10], "relu", output="softmax", seed=seed)
        board = Scoreboard(net, verbose=False, train=(x, y), test=(x_test, y_test))
        history = net.fit(x, y, epochs=epochs, batch=50, rate=rate, dropout=dropout, callbacks=[board])
        losses[name] = history.loss
        curves |= {f"{name}, {part}": values for part, values in board.accuracy.items()}
        train_accuracy = board.accuracy["train"][-1]
        accuracy[name] = board.accuracy["test"][-1]
        print(
            tr(
                "{name:7}  train error {train_error:.2%}, test error {test_error:.2%}",
                name=name,
                train_error=1 - train_accuracy,
                test_error=1 - accuracy[name],
            )
        )

    pictures = {"loss": plots.curves(losses, log=True), "accuracy": plots.curves(curves, tr("accuracy"))}
    pictures["accuracy"].axes[0].set_ylim(min(accuracy.values()) - 0.1, 1.005)
    return Result("dropout", {"accuracy": accuracy["dropout"], "plain_accuracy": accuracy["plain"]}, pictures)


if __name__ == "__main__":
    run().save()
