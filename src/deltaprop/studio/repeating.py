"""This module writes the command and the Python program that repeat a run."""

from collections.abc import Mapping

from deltaprop.runtime.files import quoted

_COLUMN_LISTS = ("drop", "keep", "known")
_NAMES_FROM_THE_TABLE = ("target", "sheet", "time", "group", "series")


def equivalent_command(data_name: str, keywords: Mapping[str, object]) -> str:
    words = ["deltaprop train", quoted(data_name)]
    for keyword, value in keywords.items():
        option = "--" + keyword.replace("_", "-")
        # A name from the table is joined to its option, because it may start with a dash.
        if keyword in _NAMES_FROM_THE_TABLE:
            words.append(quoted(f"{option}={value}"))
        elif keyword in _COLUMN_LISTS and isinstance(value, list):
            words += [quoted(f"{option}={name}") for name in value]
        elif value is True:
            words.append(option)
        elif isinstance(value, list):
            sizes = ",".join(map(str, value)) if value else "0"
            words += [option, quoted(sizes)]
        else:
            words += [option, quoted(value)]
    return " ".join(words)


def equivalent_python(data_name: str, keywords: Mapping[str, object]) -> str:
    lines = ["import deltaprop as dp", "", "model = dp.train(", f"    {data_name!r},"]
    lines += [f"    {keyword}={value!r}," for keyword, value in keywords.items()]
    lines += [")", "print(model.scores)"]
    return "\n".join(lines)
