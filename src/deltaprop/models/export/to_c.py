"""One C99 file that needs only the standard library. The user's text appears in string literals alone."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from deltaprop.models.export.stages import ACROSS_COLUMNS, TracedOperation, describe, trace_stages
from deltaprop.models.model import Model

_SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "less": "<", "less_equal": "<="}
_SIGNS |= {
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
    "not_equal": "!=",
    "logical_and": "&&",
    "logical_or": "||",
}
_FORMS = {
    **{
        name: f"({{}} {sign} {{}})" if sign in "+-*/" else f"(double)({{}} {sign} {{}})"
        for name, sign in _SIGNS.items()
    },
    "negative": "(-{})",
    "abs": "fabs({})",
    "sign": "(double)(({0} > 0) - ({0} < 0))",
    "where": "({} != 0 ? {} : {})",
    "maximum": "fmax({}, {})",
    "minimum": "fmin({}, {})",
}
_FILE = r"""/* A neural network that deltaprop exported, in C99. Link with -lm; don't use -ffast-math.
 *
 * model_predict takes MODEL_INPUTS numbers, and fills in MODEL_OUTPUTS quantities or probabilities.
 * It returns the position of the largest, which with classes is an index into model_classes.
 * For a table, the inputs are those of model_columns. Give NAN for an empty cell, 1 or 0 for yes or
 * no, days since 1970 for a date, and model_category(column, text) for a category.
 *
 * With -DMODEL_MAIN it is a program, which predicts the row that its arguments make.
 */
#include <math.h>
#include <string.h>

#define MODEL_INPUTS {inputs}
#define MODEL_OUTPUTS {outputs}

const char *const model_columns[] = {columns};
const char *const model_classes[] = {classes};
static const char *const category_names[] = {names};
static const int category_columns[] = {owners};

/* NAN for an empty text, and -1 for a new one. The text is UTF-8, spelt as in category_names. */
double model_category(int column, const char *text) {{
    int position = 0;
    for (int i = 0; category_names[i]; i++) {{
        if (category_columns[i] == column && !strcmp(category_names[i], text)) return position;
        position += category_columns[i] == column;
    }}
    return *text ? -1 : NAN;
}}
{functions}
int model_predict(const double inputs[MODEL_INPUTS], double outputs[MODEL_OUTPUTS]) {{
    static void (*const networks[])(const double *, double *) = {{{networks}}};
    double x[{width}], one[{last}], total[{last}] = {{0}};
    int best = 0;
    encode(inputs, x);
    for (int n = 0; n < {count}; n++) {{
        networks[n](x, one);
        for (int j = 0; j < {last}; j++) total[j] += one[j];
    }}
    decode(total, outputs);
    for (int j = 1; j < MODEL_OUTPUTS; j++) best = outputs[j] > outputs[best] ? j : best;
    return best;
}}

#ifdef MODEL_MAIN
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments) {{
    double inputs[MODEL_INPUTS], outputs[MODEL_OUTPUTS];
    if (count != MODEL_INPUTS + 1) return fprintf(stderr, "Give %d values.\n", MODEL_INPUTS), 1;
    for (int i = 0; i < MODEL_INPUTS; i++) {{
        char *text = arguments[i + 1], *end;
        int is_category = 0;
        for (int k = 0; category_names[k]; k++) is_category |= category_columns[k] == i;
        inputs[i] = strtod(text, &end);
        if (is_category || !*text) inputs[i] = model_category(i, text);
        else if (*end) return fprintf(stderr, "%s is not a number.\n", text), 1;
    }}
    int best = model_predict(inputs, outputs);
    if (model_classes[0]) printf("%s\n", model_classes[best]);
    for (int j = 0; j < MODEL_OUTPUTS; j++) printf("%.10g\n", outputs[j]);
    return 0;
}}
#endif
"""


def _strings(texts: Iterable[object]) -> str:
    """Ends with a null pointer. Every byte but the plainest is an octal escape."""

    def literal(text: object) -> str:
        plain = b" _-+.,:()[]"
        return "".join(
            chr(b) if bytes([b]).isalnum() or b in plain else f"\\{b:03o}" for b in str(text).encode()
        )

    return "{" + "".join(f'"{literal(text)}", ' for text in texts) + "0}"


def _number(value: np.generic) -> str:
    text = {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY"}.get(str(value), str(value))
    return text + "f" * (value.dtype == np.float32 and text == str(value))


def _function(name: str, steps: list[TracedOperation]) -> str:
    """Operations on single elements join into one expression, until a result is needed whole or twice."""
    uses = Counter(argument for step in steps for argument in step.arguments)
    whole = {
        argument
        for step in steps
        if step.operation in (*ACROSS_COLUMNS, "sign")
        for argument in step.arguments
    }
    arrays, lines, elements = list[str](), list[str](), list[str]()  # the last: each step's element j
    for position, (operation, arguments, width, constant) in enumerate(steps):
        variable, parts = f"v{position}", [elements[each] for each in arguments]
        names = [part.split("[")[0] for part in parts]
        if constant is not None and not constant.ndim:
            elements.append(f"({_number(constant.flat[0])})")
            continue
        if constant is not None:
            variable, texts = f"{name}_{position}", list(map(_number, constant.ravel()))
            kind = {"f": "float", "d": "double"}.get(constant.dtype.char, "int")
            body = "\n".join(f"    {', '.join(texts[at : at + 8])}," for at in range(0, len(texts), 8))
            arrays.append(f"static const {kind} {variable}[] = {{\n{body}\n}};\n")
        elif operation in ACROSS_COLUMNS:
            lines.append(f"double {variable}[{width}] = {{0}};")
            lines += _loops(operation, variable, width, names, [steps[each].width for each in arguments])
        elif operation != "input":
            text = (
                _FORMS[operation].format(*parts)
                if operation in _FORMS
                else f"{operation}({', '.join(parts)})"
            )
            if uses[position] == 1 and position not in whole:
                elements.append(text)
                continue
            lines += [
                f"double {variable}[{width}];",
                f"for (int j = 0; j < {width}; j++) {variable}[j] = {text};",
            ]
        elements.append(f"{variable}[{'j' if width > 1 else 0}]")
    lines.append(f"memcpy(result, v{len(steps) - 1}, {steps[-1].width} * sizeof(double));")
    body = "".join(f"    {line}\n" for line in lines)
    return f"\n{''.join(arrays)}static void {name}(const double *v0, double *result) {{\n{body}}}\n"


def _loops(operation: str, result: str, width: int, names: list[str], widths: list[int]) -> list[str]:
    first, each_input, each_output = (
        names[0],
        f"for (int i = 0; i < {widths[0]}; i++)",
        f"for (int j = 0; j < {width}; j++)",
    )
    if operation == "concat":
        starts = np.cumsum([0, *widths[:-1]])
        return [
            f"memcpy({result} + {at}, {name}, {size} * sizeof(double));"
            for at, name, size in zip(starts, names, widths, strict=True)
        ]
    return {
        "matmul": [
            each_input,
            f"    {each_output} {result}[j] += {first}[i] * {names[-1]}[i * {width} + j];",
        ],
        "sum": [f"{each_input} {result}[0] += {first}[i];"],
        "mean": [f"{each_input} {result}[0] += {first}[i] / {widths[0]};"],
        "max": [f"{each_input} {result}[0] = i ? fmax({result}[0], {first}[i]) : {first}[i];"],
    }.get(operation, [f"{each_output} {result}[j] = {first}[(int){names[-1]}[j]];"])


def write(model: Model) -> bytes:
    stages, facts = trace_stages(model), describe(model)
    networks = {f"network_{number}": steps for number, steps in enumerate(stages.networks, 1)}
    functions = {"encode": stages.encode, **networks, "decode": stages.decode}
    categories = [(at, text) for at, column in enumerate(facts["columns"]) for text in column["categories"]]
    return _FILE.format(
        inputs=stages.encode[0].width,
        outputs=stages.decode[-1].width,
        columns=_strings(column["name"] for column in facts["columns"]),
        classes=_strings(facts["classes"] or ()),
        names=_strings(text for _, text in categories),
        owners="{" + "".join(f"{at}, " for at, _ in categories) + "-1}",
        functions="".join(_function(name, steps) for name, steps in functions.items()),
        networks=", ".join(networks),
        count=len(networks),
        width=stages.encode[-1].width,
        last=stages.decode[0].width,
    ).encode()
