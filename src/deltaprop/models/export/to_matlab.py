"""This exporter writes one function file, which runs in MATLAB and in Octave without any toolbox.

The user's text appears only in quotes, and in comments of one line, so it can never become code.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from deltaprop.errors import SettingError
from deltaprop.language import tr
from deltaprop.maths.symbols import ELEMENTWISE
from deltaprop.models.ensemble import Ensemble
from deltaprop.models.export.matlab_stage import INDENT, write_function
from deltaprop.models.export.signature import Signature, describe, describe_cells
from deltaprop.models.export.source_code import one_line
from deltaprop.models.export.stages import trace_stages

MAX_NAME_LENGTH = 63
# No function can have the name of a keyword. Octave has more of those than MATLAB.
_KEYWORDS = """
    break case catch classdef continue do else elseif end end_try_catch end_unwind_protect endarguments
    endclassdef endenumeration endevents endfor endfunction endif endmethods endparfor endproperties endspmd
    endswitch endwhile for function global if otherwise parfor persistent return spmd switch try until
    unwind_protect unwind_protect_cleanup while
"""
# A file with one of these names would hide a function that the exported code calls.
_CALLED_FUNCTIONS = """
    NaN Inf all cell cellfun char decode double encode error find floor horzcat iscell isempty islogical
    isnan isnumeric isscalar look_up max mean min native2unicode ndims num2cell pick_from_rows read_cells
    reshape size sprintf strcmp sum uint8 zeros
"""

_FILE = """\
% A neural network that deltaprop exported, for MATLAB (R2016b or later) and Octave.
%
%   {results} = {name}(inputs)
%
{usage}

function {results} = {name}(inputs)
    if ndims(inputs) ~= 2 || size(inputs, 2) ~= {width}
        error('Give a row for each sample, with {width} columns. If each sample is a column, transpose.');
    end
    inputs = read_cells(inputs);
    x = encode(inputs);
{total}
{answer}
end
"""
FILE_STARTS = (b"% A neural network that deltaprop exported",)

_QUANTITIES = "    prediction = decode([total, inputs]);"
_CLASSES = """\
    probabilities = decode([total, inputs]);
    classes = {classes};
    [~, best] = max(probabilities, [], 2);
    prediction = classes(best);"""

_READ_CELLS = """
function numbers = read_cells(cells)
    % A category becomes its position in its column's list, counted from 0. A new one becomes -1.
    known = cell(1, size(cells, 2));
{lists}    if ~iscell(cells) && all(cellfun('isempty', known))
        numbers = double(cells);
        return
    elseif ~iscell(cells)
        cells = num2cell(cells);
    end
    numbers = NaN(size(cells));
    for j = 1:size(cells, 2)
        for i = 1:size(cells, 1)
            value = cells{{i, j}};
            is_number = (isnumeric(value) || islogical(value)) && isscalar(value);
            if is_number && (isempty(known{{j}}) || isnan(value))
                numbers(i, j) = double(value);
            elseif is_number
                numbers(i, j) = max([0, find(strcmp(known{{j}}, sprintf('%.15g', value)))]) - 1;
            elseif isempty(value) || isempty(char(value))
                numbers(i, j) = NaN;
            elseif isempty(known{{j}})
                error('The cell in row %d, column %d must be a number.', i, j);
            else
                numbers(i, j) = max([0, find(strcmp(known{{j}}, char(value)))]) - 1;
            end
        end
    end
end
"""
# A file gets each of these functions only if it calls it.
_HELPERS = {
    "where": """
function y = where(condition, yes, no)
    % Each element comes from yes where the condition holds, and otherwise from no.
    blank = zeros(size(condition + yes + no));
    chosen = (condition + blank) ~= 0;
    yes = yes + blank;
    y = no + blank;
    y(chosen) = yes(chosen);
end
""",
    "pick_from_rows": """
function y = pick_from_rows(x, positions)
    % Each row of x gives the elements at its own positions, which are counted from 0.
    count = size(x, 1);
    y = x(positions * count + (1:count).');
end
""",
    "look_up": """
function y = look_up(entries, positions)
    % The positions are counted from 0.
    y = reshape(entries(positions + 1), size(positions));
end
""",
}


def write(model: Ensemble, path: Path) -> bytes:
    """Returns the file, whose function is named after `path`."""
    _check_name(path)
    stages = trace_stages(model)
    signature = describe(model)
    has_categories = any(column.kind == "category" for column in signature.columns)
    first, *others = stages.networks
    sums = [f"total = {first}(x);", *(f"total = total + {name}(x);" for name in others)]
    classes = signature.classes
    code = _FILE.format(
        name=path.stem,
        results="prediction" if classes is None else "[prediction, probabilities]",
        usage="\n".join(f"% {one_line(line)}".rstrip() for line in _usage(signature, has_categories)),
        width=stages.encode[0].width,
        total="\n".join(INDENT + line for line in sums),
        answer=_QUANTITIES if classes is None else _CLASSES.format(classes=_labels(classes)),
    )

    functions = write_function("encode", "This makes a network's inputs from the samples.", stages.encode)
    for (name, stage), network in zip(stages.networks.items(), model.networks, strict=True):
        functions += write_function(name, f"The layers are {'-'.join(map(str, network.sizes))}.", stage)
    functions += write_function(
        "decode",
        "Here x is the sum of the networks' outputs, followed by the sample.",
        stages.decode,
    )
    code += functions + _cell_reader(signature)
    code += "".join(helper for name, helper in _HELPERS.items() if f"{name}(" in functions)
    return code.encode()


def _check_name(path: Path) -> None:
    """Refuses a file that MATLAB couldn't call, since it finds a function by the name of its file."""
    name = path.stem
    is_valid = re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) and len(name) <= MAX_NAME_LENGTH
    if not is_valid or path.suffix != ".m":
        raise SettingError(
            tr(
                "MATLAB can't call a file named {path_name}: choose a name such as my_model.m. "
                "It starts with a letter, has at most {max_name_length} English letters, "
                "digits and underscores, and ends in .m.",
                path_name=path.name,
                max_name_length=MAX_NAME_LENGTH,
            )
        )
    taken = {*_KEYWORDS.split(), *_CALLED_FUNCTIONS.split(), *ELEMENTWISE}
    if name in taken or re.fullmatch(r"network_\d+", name):
        raise SettingError(
            tr(
                "The name {name} has another meaning in MATLAB or in the exported code: "
                "choose one such as {name}_model.m.",
                name=name,
            )
        )


def _usage(signature: Signature, has_categories: bool) -> list[str]:
    """Returns the lines that `help` shows."""
    if signature.columns:
        lines = ["inputs has a row for each sample, with these columns. NaN stands for an empty cell."]
        lines += _numbered([column.name + describe_cells(column) for column in signature.columns])
    else:
        lines = [f"inputs has a row for each sample, which holds an array of shape {signature.shape}."]
        if len(signature.shape) > 1:
            lines.append("To make that row, use reshape(permute(sample, ndims(sample):-1:1), 1, []).")
    if has_categories:
        lines.append("Give a cell array, with each category spelt as read_cells lists it below.")
    else:
        lines.append("Give a matrix or a cell array.")

    if signature.classes is not None:
        lines += ["", "prediction has each sample's class, and probabilities has a column for each class:"]
        return lines + _numbered(signature.classes)
    if signature.targets:
        lines += ["", "prediction has a row for each sample, with these columns:"]
    return lines + _numbered(signature.targets)


def _numbered(items: Sequence[object]) -> list[str]:
    return [f"{number:3}  {item}" for number, item in enumerate(items, 1)]


def _cell_reader(signature: Signature) -> str:
    lists = [
        f"{INDENT}known{{{number}}} = {_text_column(column.categories)}.';\n"
        for number, column in enumerate(signature.columns, 1)
        if column.kind == "category"
    ]
    return _READ_CELLS.format(lists="".join(lists))


def _labels(classes: list[object]) -> str:
    """Writes the classes as a column: of numbers if they are numbers, and otherwise of texts."""
    if all(isinstance(label, int | float) for label in classes):
        return "[" + "; ".join(str(label).lower() for label in classes) + "]"  # True is true in MATLAB.
    return _text_column([str(label) for label in classes])


def _text_column(texts: Sequence[str]) -> str:
    lines = "".join(f"{INDENT * 2}{_text(text)}\n" for text in texts)
    return "{\n" + lines + INDENT + "}"


def _text(text: str) -> str:
    """Writes a text. Older MATLAB doesn't read files as UTF-8, so only ASCII is safe between quotes."""
    if text.isascii() and text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return f"native2unicode(uint8({list(text.encode())}), 'UTF-8')  % {one_line(text)}"
