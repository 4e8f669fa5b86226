"""This module declares the commands and their options."""

import argparse
import os
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NoReturn, TypeAlias

from deltaprop.cli.argparse_language import WideHelpFormatter, translate_argparse
from deltaprop.cli.arguments import box, matrix, sizes
from deltaprop.keywords import nearest_name
from deltaprop.language import LANGUAGES, language_code, tr, translatable
from deltaprop.maths.activations import ACTIVATIONS
from deltaprop.maths.losses import LOSS_NAMES
from deltaprop.maths.optimizers import SOLVER_NAMES
from deltaprop.tables.options import SPLITS
from deltaprop.version import __version__

_MODEL_HELP = translatable("a file that 'deltaprop train' saved")
_IMAGES_HELP = translatable(
    'images: "mnist" (built in), class folders or a zip of them, IDX files, or CSV of 784 pixels a row'
)
_COLUMN_OPTIONS = ("--target", "--drop", "--keep", "--inputs", "--group", "--series", "--known")

_Commands: TypeAlias = "argparse._SubParsersAction[_Parser]"
_Options: TypeAlias = argparse._ActionsContainer  # This is a command, or a group of its options.


class _Parser(argparse.ArgumentParser):
    """This parser reports a mistake in one line, and names the nearest option to a misspelt one."""

    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=WideHelpFormatter, **options)
        self.add_argument(
            "--lang",
            type=language_code,
            choices=LANGUAGES,
            help=tr("the language of messages (default: the system's)"),
        )
        # This makes -1,2 a value and not an option, as it is from Python 3.14 on.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def parse_known_args(
        self, args: Iterable[str] | None = None, namespace: Any = None
    ) -> tuple[Any, list[str]]:
        options, unknown_words = super().parse_known_args(args, namespace)
        known = {
            _as_keyword(option): option for option in self._option_string_actions if option.startswith("--")
        }
        for word in unknown_words:
            nearest = nearest_name(_as_keyword(word), known) if word.startswith("--") else None
            if nearest is not None:
                self.exit(
                    2,
                    tr(
                        "deltaprop: there is no option {word}: did you mean {known}?\n",
                        word=word,
                        known=known[nearest],
                    ),
                )
        return options, unknown_words

    def error(self, message: str) -> NoReturn:
        self.exit(2, tr("deltaprop: {message}: see '{prog} --help'.\n", message=message, prog=self.prog))


def find_language(words: Sequence[str]) -> str | None:
    """Returns the value of --lang. It is needed before parsing, which may print the help or an error."""
    names = re.findall(r"\0--lang?[=\0]([a-z]+)", "\0".join(["", *words]).lower())
    return names[-1] if names and names[-1] in LANGUAGES else None


def build_parser() -> argparse.ArgumentParser:
    translate_argparse()
    parser = _Parser(
        prog="deltaprop",
        description=tr("Back-propagation neural networks, fast to train and easy to understand."),
        epilog=tr("Start with: deltaprop train mnist"),
    )
    parser.add_argument(
        "--version",
        action="version",
        version=f"deltaprop {__version__}",
        help=tr("show program's version number and exit"),
    )
    commands = parser.add_subparsers(dest="command", title=tr("commands"), metavar="COMMAND")
    _add_train(commands)
    _add_model_commands(commands)
    _add_read(commands)
    _add_lab(commands)
    _add_explain(commands)
    _add_studio(commands)
    return parser


def _as_keyword(option: str) -> str:
    return option.partition("=")[0].lstrip("-").replace("-", "_")


def repeat_column_options(words: Sequence[str]) -> list[str]:
    """Turns "--drop a b data.csv" into "--drop a --drop b data.csv".

    An option or a file's name ends the list.
    """
    result: list[str] = []
    open_option = None
    for word in words:
        if open_option is not None and result[-1] != open_option:  # The option has its first value already.
            if re.match(r"-\D", word) or os.path.exists(word):  # noqa: PTH110 (A name may be too long for `Path`.)
                open_option = None
            else:
                result.append(open_option)
        if word in _COLUMN_OPTIONS:
            open_option = word
        result.append(word)
    return result


def _add_choice(group: _Options, option: str, names: Collection[str], summary: str = "") -> None:
    explained = f"{summary}{', '.join(names)}"
    group.add_argument(
        f"--{option}", type=str.lower, choices=names, metavar=option[0].upper(), help=explained
    )


def _add_command(commands: _Commands, name: str, summary: str) -> argparse.ArgumentParser:
    description = tr("{sentence}.", sentence=summary[0].upper() + summary[1:])
    command = commands.add_parser(name, help=summary, description=description)
    command.add_argument("--json", dest="as_json", action="store_true", help=tr("print the result as JSON"))
    return command


def _add_data_command(
    commands: _Commands, name: str, summary: str, takes_model: bool = False
) -> argparse.ArgumentParser:
    command = _add_command(commands, name, summary)
    if takes_model:
        command.add_argument("model_file", metavar="MODEL", help=tr(_MODEL_HELP))
    command.add_argument(
        "data",
        nargs="+",
        metavar="DATA",
        help=tr("tables (CSV, Excel, Parquet, .mat, .npz), or {images_help}", images_help=tr(_IMAGES_HELP)),
    )
    _add_columns(command, "--target", tr("the column to predict: a name, or a position from 0"))
    reading = command.add_argument_group(tr("reading a table"), tr("What you leave out is detected."))
    reading.add_argument(
        "--sheet", metavar="NAME", help=tr("of a workbook; or the variables of a .mat or .npz file")
    )
    reading.add_argument("--encoding", metavar="NAME", help=tr("of a text file, such as gbk"))
    reading.add_argument("--header", type=int, metavar="ROW", help=tr("the header's row, from 1; 0 for none"))
    reading.add_argument("--decimal", choices=(".", ","), metavar="MARK", help=tr("a point or a comma"))
    reading.add_argument(
        "--dates", choices=("dmy", "mdy"), help=tr("whether the day or the month comes first")
    )
    return command


def _add_columns(group: _Options, option: str, summary: str) -> None:
    group.add_argument(option, action="append", metavar="NAME", help=summary)


def _add_level(group: _Options) -> None:
    group.add_argument(
        "--level", type=float, metavar="P", help=tr("of the prediction intervals, such as 0.9")
    )


def _add_scheduler(command: argparse.ArgumentParser) -> None:
    command.add_argument("--scheduler", metavar="ADDRESS", help=tr("work on a Dask cluster: tcp://HOST:8786"))


def _add_report(command: argparse.ArgumentParser) -> None:
    report = command.add_argument_group(tr("the report"))
    report.add_argument(
        "--report",
        action="append",
        metavar="OUT",
        help=tr(
            "a page of scores and plots (.html), or a workbook of their numbers (.xlsx); repeat for both"
        ),
    )
    report.add_argument("--figures", metavar="FOLDER", help=tr("save each plot there, at print quality"))
    report.add_argument(
        "--figure-format", metavar="F", help=tr("png (the default), svg, pdf, or several: png,pdf")
    )


def _add_learning_command(commands: _Commands, name: str, summary: str) -> argparse.ArgumentParser:
    command = _add_data_command(commands, name, summary)
    command.add_argument("--test", metavar="DATA", help=tr("data to score on, if DATA has no test part"))
    command.add_argument(
        "--test-sheet", metavar="NAME", help=tr("score on this sheet of DATA, or of the --test file")
    )
    command.add_argument("--test-last", type=int, metavar="N", help=tr("score on the last N rows"))
    command.add_argument(
        "-o", "--output", metavar="MODEL", default=".", help=tr("default: a new file named after DATA")
    )
    _add_report(command)
    command.add_argument("--seed", type=int, metavar="N", help=tr("makes the run repeatable"))
    _add_scheduler(command)
    meaning = command.add_argument_group(
        tr("what a table means"), tr("What you leave out is inferred, and printed.")
    )
    meaning.add_argument(
        "--kind", choices=("table", "images"), help=tr("for rows of 784 numbers, which could be either")
    )
    meaning.add_argument("--task", choices=("regression", "classification"))
    _add_columns(meaning, "--inputs", tr("the only columns to use, such as a,b,3-58"))
    _add_columns(meaning, "--drop", tr("columns to leave out"))
    _add_columns(
        meaning, "--keep", tr("columns to use, even if they look like identifiers or copies of the target")
    )
    meaning.add_argument(
        "--time", metavar="NAME", help=tr("the column that orders the rows: score on later ones")
    )
    _add_columns(meaning, "--group", tr("the column that names each row's specimen: score on new ones"))
    meaning.add_argument("--split", choices=SPLITS, help=tr("how rows are held out"))
    _add_level(meaning)
    forecasting = command.add_argument_group(tr("forecasting"))
    forecasting.add_argument(
        "--ahead", type=int, metavar="N", help=tr("forecast the next N steps of the target")
    )
    _add_columns(forecasting, "--series", tr("the column that names each row's series"))
    _add_columns(forecasting, "--known", tr("columns whose future values will be given"))
    forecasting.add_argument("--lags", type=int, metavar="N", help=tr("look at the last N values"))
    return command


def _add_train(commands: _Commands) -> None:
    train = _add_learning_command(commands, "train", tr("train a model, score it and save it"))
    train.add_argument(
        "--compare",
        action="store_true",
        help=tr(
            "also score a classic BP network, a linear model, a random forest, gradient boosting and an SVM"
        ),
    )
    train.add_argument(
        "--from", dest="start_from", metavar="MODEL", help=tr("go on training from a saved model")
    )
    train.add_argument("--device", metavar="NAME", help=tr("cpu (the default), or cuda for a GPU"))
    for option, summary in (
        ("--checkpoint", tr("keep the run in a file until it ends")),
        ("--resume", tr("go on from that file, with the same other options")),
    ):
        train.add_argument(option, nargs="?", const=True, default=False, metavar="FILE", help=summary)
    recipe = train.add_argument_group(tr("recipe"), tr("What you leave out is chosen to suit the data."))
    recipe.add_argument(
        "--hidden", type=sizes, metavar="200,100", help=tr("sizes of the hidden layers; 0 for none")
    )
    for name, names in (("activation", ACTIVATIONS), ("loss", LOSS_NAMES), ("solver", SOLVER_NAMES)):
        _add_choice(recipe, name, names)
    recipe.add_argument(
        "--init",
        type=str.lower,
        metavar="I",
        help=tr(
            "ga or pso search for the starting weights (GA-BP, PSO-BP); or glorot, he, nguyen_widrow, ..."
        ),
    )
    recipe.add_argument("--population", type=int, metavar="N", help=tr("of that search (default: 50)"))
    recipe.add_argument("--generations", type=int, metavar="N", help=tr("of that search (default: 100)"))
    recipe.add_argument("--rate", type=float, metavar="R", help=tr("the highest learning rate"))
    recipe.add_argument("--batch", type=int, metavar="N", help=tr("samples in a step"))
    recipe.add_argument("--dropout", type=float, metavar="P", help=tr("the share of hidden units to drop"))
    recipe.add_argument("--epochs", type=int, metavar="N", help=tr("passes over the data"))
    recipe.add_argument("--stop-after", type=int, metavar="N", help=tr("stop after this one of those epochs"))
    recipe.add_argument("--plain", action="store_true", help=tr("one network, on just the columns or pixels"))
    recipe.add_argument("--preset", choices=("fast", "default", "best"), default="default")


def _add_read(commands: _Commands) -> None:
    read = _add_command(commands, "read", tr("read handwritten digits or capitals in pictures"))
    read.add_argument(
        "pictures",
        nargs="+",
        metavar="PICTURE",
        help=tr("photos, scans, drawings or PDF files; or folders of them"),
    )
    read.add_argument(
        "--alphabet", type=str.lower, choices=("digits", "letters", "mixed"), help=tr("default: digits")
    )
    read.add_argument(
        "--model", metavar="MODEL", help=tr("a file that 'deltaprop train' saved, instead of an alphabet")
    )
    read.add_argument("--table", action="store_true", help=tr("read rows and columns, and keep empty cells"))
    read.add_argument(
        "--region",
        type=box,
        metavar="L,T,R,B",
        help=tr("read only this box: left, top, right, bottom, in pixels"),
    )
    read.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        help=tr("a .csv or .xlsx file: a row for each picture, or the tables"),
    )
    read.add_argument(
        "--annotate",
        nargs="?",
        const=".",
        metavar="OUT",
        help=tr("draw the characters on the picture: a file, or a folder (default: here)"),
    )


def _add_lab(commands: _Commands) -> None:
    lab = _add_command(commands, "lab", tr("list the classic experiments, or run one"))
    lab.add_argument("name", nargs="?", metavar="NAME", help=tr("leave it out for the list"))
    lab.add_argument("--source", action="store_true", help=tr("print it as a script, instead of running it"))
    lab.add_argument(
        "-o", "--output", default=".", metavar="FOLDER", help=tr("for the pictures (default: here)")
    )
    lab.add_argument("--epochs", type=int, metavar="N", help=tr("passes over the data"))
    lab.add_argument("--rate", type=float, metavar="R", help=tr("the learning rate"))
    lab.add_argument("--hidden", type=sizes, metavar="N", help=tr("sizes of the hidden layers"))
    lab.add_argument(
        "--seed", type=int, metavar="N", help=tr("for the weights and any random data (default: 0)")
    )


def _add_explain(commands: _Commands) -> None:
    explain = _add_command(commands, "explain", tr("work through one training step of a small network"))
    explain.epilog = tr(
        'Example: deltaprop explain --inputs 1,2 --targets 1 --weights "0.1,0.2;0.3,0.4" "0.5;0.6"'
    )
    explain.add_argument(
        "--markdown", action="store_true", help=tr("print Markdown with LaTeX, for a report")
    )
    explain.add_argument("-o", dest="file", metavar="FILE", help=tr("save it; a name in .md means Markdown"))
    explain.add_argument(
        "--digits", type=int, default=6, metavar="N", help=tr("significant digits (default: 6)")
    )
    step = explain.add_argument_group(tr("the step"), tr("What you leave out is made up."))
    step.add_argument("--inputs", type=matrix, metavar="1,2", help=tr("a row; semicolons part several"))
    step.add_argument("--targets", type=matrix, metavar="0,1", help=tr("a number for each output"))
    for option, letter, summary in (
        ("--weights", "W", tr("a matrix for each layer: a row for each input")),
        ("--biases", "B", tr("a row for each layer; with --weights, zeros")),
    ):
        step.add_argument(option, type=matrix, nargs="+", action="extend", metavar=letter, help=summary)
    step.add_argument("--no-bias", dest="bias", action="store_false", help=tr("a network without biases"))
    step.add_argument("--hidden", type=sizes, metavar="N", help=tr("sizes of the hidden layers"))
    _add_choice(step, "activation", ACTIVATIONS, tr("of the hidden layers: "))
    _add_choice(step, "output", ACTIVATIONS, tr("the last layer's activation: "))
    _add_choice(step, "loss", LOSS_NAMES)
    step.add_argument("--rate", type=float, default=0.1, metavar="R", help=tr("learning rate (default: 0.1)"))
    step.add_argument("--seed", type=int, metavar="N", help=tr("makes up other numbers"))


def _add_model_commands(commands: _Commands) -> None:
    search = _add_learning_command(commands, "search", tr("tune a model of a table, within a time budget"))
    search.add_argument("--seconds", type=float, default=60, metavar="S", help=tr("the budget (default: 60)"))

    evaluate = _add_data_command(commands, "evaluate", tr("score a model on labelled data"), takes_model=True)
    _add_report(evaluate)

    predict = _add_data_command(commands, "predict", tr("predict for each row or image"), takes_model=True)
    predict.add_argument(
        "-o", "--output", metavar="OUT", help=tr("a .csv, .xlsx or .parquet file (default: standard output)")
    )
    _add_level(predict)
    _add_scheduler(predict)
    predict.add_argument(
        "--ahead", type=int, metavar="N", help=tr("forecast N steps past the last row of a series")
    )

    export = _add_command(
        commands, "export", tr("write a model as ONNX, Python, C, MATLAB, an equation or CSV")
    )
    export.add_argument("model_file", metavar="MODEL", help=tr(_MODEL_HELP))
    export.add_argument(
        "-o", "--output", required=True, metavar="OUT", help=tr("a .onnx, .py, .c, .m, .md or .csv file")
    )

    show = _add_command(commands, "show", tr("draw a labelled sheet of images"))
    show.add_argument("data", metavar="DATA", help=tr(_IMAGES_HELP))
    show.add_argument(
        "--target", metavar="NAME", help=tr("a CSV file's label column: a name, or a position from 0")
    )
    show.add_argument("-o", "--output", metavar="OUT.png", help=tr("default: a new file named after DATA"))
    show.add_argument(
        "--count", type=int, default=100, metavar="N", help=tr("how many samples (default: 100)")
    )


def _add_studio(commands: _Commands) -> None:
    studio = _add_command(
        commands, "studio", tr("draw, train and step through backpropagation in the browser")
    )
    studio.add_argument("--port", type=int, metavar="N", help=tr("default: 8765, or else any that is free"))
    studio.add_argument(
        "--no-browser", dest="browser", action="store_false", help=tr("only print the address")
    )
