"""This package writes a model in forms that need no deltaprop.

`stages` traces the model's arithmetic into lists of operations, and `signature` describes its inputs and
outputs. Each exporter translates those into its own format, in a function named `write`. Its
`FILE_STARTS` are the bytes with which such a file may start.
"""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from deltaprop.errors import SettingError
from deltaprop.language import tr, translatable
from deltaprop.models.ensemble import Ensemble
from deltaprop.runtime import files
from deltaprop.runtime.output_kinds import starting_with

EXPORTERS = {
    ".onnx": "to_onnx",
    ".py": "to_numpy",
    ".c": "to_c",
    ".m": "to_matlab",
    ".md": "to_equation",
    ".csv": "to_csv",
}


def export(model: Ensemble, path: Path, inputs: Iterable[Path]) -> Path:
    """Writes the model in the format that the end of the name asks for, and returns the path."""
    suffix = path.suffix.lower()
    if suffix not in EXPORTERS:
        raise SettingError(
            tr(
                "The format goes by the name {path}: end it with one of {exporters}.",
                path=path,
                exporters=", ".join(EXPORTERS),
            )
        )
    # Only one exporter is imported, because ONNX and Polars are slow to import.
    exporter = import_module(f"{__name__}.{EXPORTERS[suffix]}")
    files.check_output(path, starting_with(translatable("export"), *exporter.FILE_STARTS), inputs)
    if suffix == ".m":  # A MATLAB function is named after its file.
        return files.write(path, exporter.write(model, path))
    return files.write(path, exporter.write(model))
