"""The commands and their options."""

import argparse
import re
from typing import NoReturn

from deltaprop import __version__
from deltaprop.maths.activations import ACTIVATIONS
from deltaprop.maths.losses import LOSS_NAMES
from deltaprop.maths.rules import SOLVER_NAMES

_DATA = '"mnist" (built in), an IDX file, a CSV file of 784 pixels a row, or a folder of either'


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"deltaprop: {message}: see '{self.prog} --help'.\n")


def _sizes(text: str) -> list[int]:
    parts = re.split(r"[,，x\s]+|(?<=\d)-", text.strip("[]() ,"))  # noqa: RUF001 (a Chinese keyboard's comma)
    if parts in ([""], ["0"], ["none"]):
        return []
    if not all(part.isdecimal() for part in parts):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of sizes like 200,100")
    return [int(part) for part in parts]


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="deltaprop",
        description="Back-propagation neural networks, fast to train and easy to understand.",
        epilog="Start with: deltaprop train mnist",
    )
    parser.add_argument("--version", action="version", version=f"deltaprop {__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")

    def command(name: str, summary: str, takes_model: bool = False) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if takes_model:
            added.add_argument("model", metavar="MODEL", help="a file that 'deltaprop train' saved")
        added.add_argument("data", metavar="DATA", help=_DATA)
        added.add_argument(
            "--target", metavar="NAME", help="a CSV file's label column: a name, or a position from 0"
        )
        added.add_argument("--json", dest="as_json", action="store_true", help="print the result as JSON")
        return added

    train = command("train", "train a network, score it and save it")
    train.add_argument("--test", metavar="DATA", help="data to score on, if DATA has no test part")
    train.add_argument(
        "-o", "--output", metavar="MODEL", default=".", help="default: a new file named after DATA"
    )
    train.add_argument("--from", dest="start_from", metavar="MODEL", help="go on training from a saved model")
    recipe = train.add_argument_group("recipe", "What you leave out is chosen to suit the data.")
    recipe.add_argument(
        "--hidden", type=_sizes, metavar="200,100", help="sizes of the hidden layers; 0 for none"
    )
    for name, names in (("activation", ACTIVATIONS), ("loss", LOSS_NAMES), ("solver", SOLVER_NAMES)):
        recipe.add_argument(
            f"--{name}", type=str.lower, choices=names, metavar=name[0].upper(), help=", ".join(names)
        )
    recipe.add_argument("--rate", type=float, metavar="R", help="the highest learning rate")
    recipe.add_argument("--batch", type=int, metavar="N", help="samples in a step")
    recipe.add_argument("--dropout", type=float, metavar="P", help="the share of hidden units to drop")
    recipe.add_argument("--epochs", type=int, metavar="N", help="passes over the data")
    recipe.add_argument("--plain", action="store_true", help="no deskewing and no distortion")
    recipe.add_argument("--seed", type=int, metavar="N", help="makes the run repeatable")

    command("evaluate", "score a model on labelled data", takes_model=True)

    predict = command("predict", "predict a label for each sample", takes_model=True)
    predict.add_argument("-o", "--output", metavar="OUT.csv", help="default: standard output")

    show = command("show", "draw a labelled sheet of samples")
    show.add_argument("-o", "--output", metavar="OUT.png", help="default: a new file named after DATA")
    show.add_argument("--count", type=int, default=100, metavar="N", help="how many samples (default: 100)")
    return parser
