"""The commands and their options."""

import argparse
import os
import re
from collections.abc import Collection, Sequence
from typing import Any, NoReturn

from deltaprop import __version__
from deltaprop.cli import arguments
from deltaprop.maths.activations import ACTIVATIONS
from deltaprop.maths.losses import LOSS_NAMES
from deltaprop.maths.optimizers import SOLVER_NAMES

_MODEL = "a file that 'deltaprop train' saved"
_IMAGES = 'images: "mnist" (built in), class folders or a zip of them, IDX files, or CSV of 784 pixels a row'


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # so that -1,2 is a value, as from Python 3.14

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"deltaprop: {message}: see '{self.prog} --help'.\n")


def one_name_each(words: Sequence[str]) -> list[str]:
    """Makes "--drop a b data.csv" into "--drop a --drop b data.csv": a file's name ends the list."""
    result, option = list[str](), None
    for argument in words:
        if option and result[-1] != option:
            option = None if re.match(r"-\D", argument) or os.path.exists(argument) else option  # noqa: PTH110
            result += [option] if option else []
        option = argument if argument in ("--target", "--drop", "--keep") else option
        result.append(argument)
    return result


def _add_choice(group: Any, option: str, names: Collection[str], summary: str = "") -> None:
    explained = f"{summary}{', '.join(names)}"
    group.add_argument(
        f"--{option}", type=str.lower, choices=names, metavar=option[0].upper(), help=explained
    )


def _command(commands: Any, name: str, summary: str) -> argparse.ArgumentParser:
    added = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
    added.add_argument("--json", dest="as_json", action="store_true", help="print the result as JSON")
    return added


def _data_command(
    commands: Any, name: str, summary: str, takes_model: bool = False
) -> argparse.ArgumentParser:
    added = _command(commands, name, summary)
    if takes_model:
        added.add_argument("model", metavar="MODEL", help=_MODEL)
    added.add_argument(
        "data", nargs="+", metavar="DATA", help=f"tables (CSV, Excel, Parquet, .mat, .npz), or {_IMAGES}"
    )
    _add_columns(added, "--target", "the column to predict: a name, or a position from 0")
    reading = added.add_argument_group("reading a table", "What you leave out is detected.")
    reading.add_argument(
        "--sheet", metavar="NAME", help="of a workbook; or the variables of a .mat or .npz file"
    )
    reading.add_argument("--encoding", metavar="NAME", help="of a text file, such as gbk")
    reading.add_argument("--header", type=int, metavar="ROW", help="the header's row, from 1; 0 for none")
    reading.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma")
    reading.add_argument("--dates", choices=("dmy", "mdy"), help="whether the day or the month comes first")
    return added


def _add_columns(group: Any, option: str, summary: str) -> None:
    group.add_argument(option, action="append", metavar="NAME", help=summary)


def _add_scheduler(command: argparse.ArgumentParser) -> None:
    command.add_argument("--scheduler", metavar="ADDRESS", help="work on a Dask cluster: tcp://HOST:8786")


def _learning_command(commands: Any, name: str, summary: str) -> argparse.ArgumentParser:
    added = _data_command(commands, name, summary)
    added.add_argument("--test", metavar="DATA", help="data to score on, if DATA has no test part")
    added.add_argument("--test-last", type=int, metavar="N", help="score on the last N rows")
    added.add_argument(
        "-o", "--output", metavar="MODEL", default=".", help="default: a new file named after DATA"
    )
    added.add_argument("--report", metavar="OUT.html", help="write a page with the scores and plots")
    added.add_argument("--seed", type=int, metavar="N", help="makes the run repeatable")
    _add_scheduler(added)
    meaning = added.add_argument_group("what a table means", "What you leave out is inferred, and printed.")
    meaning.add_argument("--task", choices=("regression", "classification"))
    _add_columns(meaning, "--drop", "columns to leave out")
    _add_columns(
        meaning, "--keep", "columns to use, even if they look like identifiers or copies of the target"
    )
    meaning.add_argument("--lags", type=int, metavar="N", help="forecast the target from its last N values")
    return added


def _add_train(commands: Any) -> None:
    train = _learning_command(commands, "train", "train a model, score it and save it")
    train.add_argument("--from", dest="start_from", metavar="MODEL", help="go on training from a saved model")
    train.add_argument("--device", metavar="NAME", help="cpu (the default), or cuda for a GPU")
    keeping: dict[str, Any] = {"nargs": "?", "const": True, "default": False, "metavar": "FILE"}
    train.add_argument("--checkpoint", help="keep the run in a file until it ends", **keeping)
    train.add_argument("--resume", help="go on from that file, with the same other options", **keeping)
    recipe = train.add_argument_group("recipe", "What you leave out is chosen to suit the data.")
    recipe.add_argument(
        "--hidden", type=arguments.sizes, metavar="200,100", help="sizes of the hidden layers; 0 for none"
    )
    for name, names in (("activation", ACTIVATIONS), ("loss", LOSS_NAMES), ("solver", SOLVER_NAMES)):
        _add_choice(recipe, name, names)
    recipe.add_argument("--rate", type=float, metavar="R", help="the highest learning rate")
    recipe.add_argument("--batch", type=int, metavar="N", help="samples in a step")
    recipe.add_argument("--dropout", type=float, metavar="P", help="the share of hidden units to drop")
    recipe.add_argument("--epochs", type=int, metavar="N", help="passes over the data")
    recipe.add_argument("--plain", action="store_true", help="one network, with no deskewing or distortion")
    recipe.add_argument("--preset", choices=("fast", "default", "best"), default="default")


def _add_read(commands: Any) -> None:
    read = _command(commands, "read", "read handwritten digits or capitals in pictures")
    read.add_argument(
        "pictures", nargs="+", metavar="PICTURE", help="photos, scans or drawings; or folders of them"
    )
    read.add_argument(
        "--alphabet", type=str.lower, choices=("digits", "letters", "mixed"), help="default: digits"
    )
    read.add_argument("--model", metavar="MODEL", help=f"{_MODEL}, instead of an alphabet")
    read.add_argument(
        "-o", "--output", metavar="OUT", help="a .csv or .xlsx file, with a row for each picture"
    )
    read.add_argument(
        "--annotate",
        nargs="?",
        const=".",
        metavar="OUT",
        help="draw the characters on the picture: a file, or a folder (default: here)",
    )


def _add_lab(commands: Any) -> None:
    lab = _command(commands, "lab", "list the classic experiments, or run one")
    lab.add_argument("name", nargs="?", metavar="NAME", help="leave it out for the list")
    lab.add_argument("--source", action="store_true", help="print it as a script, instead of running it")
    lab.add_argument("-o", "--output", default=".", metavar="FOLDER", help="for the pictures (default: here)")
    lab.add_argument("--epochs", type=int, metavar="N", help="passes over the data")
    lab.add_argument("--rate", type=float, metavar="R", help="the learning rate")
    lab.add_argument("--hidden", type=arguments.sizes, metavar="N", help="sizes of the hidden layers")
    lab.add_argument("--seed", type=int, metavar="N", help="for the weights and any random data (default: 0)")


def _add_explain(commands: Any) -> None:
    explain = _command(commands, "explain", "work through one training step of a small network")
    explain.epilog = (
        'Example: deltaprop explain --inputs 1,2 --targets 1 --weights "0.1,0.2;0.3,0.4" "0.5;0.6"'
    )
    explain.add_argument("--markdown", action="store_true", help="print Markdown with LaTeX, for a report")
    explain.add_argument("-o", dest="file", metavar="FILE", help="save it; a name in .md means Markdown")
    explain.add_argument("--digits", type=int, default=6, metavar="N", help="significant digits (default: 6)")
    given = explain.add_argument_group("the step", "What you leave out is made up.")
    given.add_argument(
        "--inputs", type=arguments.matrix, metavar="1,2", help="a row; semicolons part several"
    )
    given.add_argument("--targets", type=arguments.matrix, metavar="0,1", help="a number for each output")
    layers: dict[str, Any] = {"type": arguments.matrix, "nargs": "+", "action": "extend"}
    given.add_argument(
        "--weights", metavar="W", help="a matrix for each layer: a row for each input", **layers
    )
    given.add_argument("--biases", metavar="B", help="a row for each layer; with --weights, zeros", **layers)
    given.add_argument("--no-bias", dest="bias", action="store_false", help="a network without biases")
    given.add_argument("--hidden", type=arguments.sizes, metavar="N", help="sizes of the hidden layers")
    _add_choice(given, "activation", ACTIVATIONS, "of the hidden layers: ")
    _add_choice(given, "output", ACTIVATIONS, "the last layer's activation: ")
    _add_choice(given, "loss", LOSS_NAMES)
    given.add_argument("--rate", type=float, default=0.1, metavar="R", help="learning rate (default: 0.1)")
    given.add_argument("--seed", type=int, metavar="N", help="makes up other numbers")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="deltaprop",
        description="Back-propagation neural networks, fast to train and easy to understand.",
        epilog="Start with: deltaprop train mnist",
    )
    parser.add_argument("--version", action="version", version=f"deltaprop {__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    _add_train(commands)
    search = _learning_command(commands, "search", "tune a model of a table, within a time budget")
    search.add_argument("--seconds", type=float, default=60, metavar="S", help="the budget (default: 60)")

    evaluate = _data_command(commands, "evaluate", "score a model on labelled data", takes_model=True)
    evaluate.add_argument("--report", metavar="OUT.html", help="write a page with the scores and plots")

    predict = _data_command(commands, "predict", "predict for each row or image", takes_model=True)
    predict.add_argument(
        "-o", "--output", metavar="OUT", help="a .csv, .xlsx or .parquet file (default: standard output)"
    )
    _add_scheduler(predict)
    predict.add_argument(
        "--ahead", type=int, metavar="N", help="forecast N steps past the last row of a series"
    )

    export = _command(commands, "export", "write a model as ONNX, Python, C or CSV")
    export.add_argument("model", metavar="MODEL", help=_MODEL)
    export.add_argument("-o", "--output", required=True, metavar="OUT", help="a .onnx, .py, .c or .csv file")

    show = _command(commands, "show", "draw a labelled sheet of images")
    show.add_argument("data", metavar="DATA", help=_IMAGES)
    show.add_argument(
        "--target", metavar="NAME", help="a CSV file's label column: a name, or a position from 0"
    )
    show.add_argument("-o", "--output", metavar="OUT.png", help="default: a new file named after DATA")
    show.add_argument("--count", type=int, default=100, metavar="N", help="how many samples (default: 100)")

    _add_read(commands)
    _add_lab(commands)
    _add_explain(commands)
    studio = _command(commands, "studio", "draw, train and step through backpropagation in the browser")
    studio.add_argument("--port", type=int, metavar="N", help="default: 8765, or else any that is free")
    studio.add_argument("--no-browser", dest="browser", action="store_false", help="only print the address")
    return parser
