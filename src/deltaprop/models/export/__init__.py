"""A model in forms that need no deltaprop. `stages` traces it once, and each writer translates that."""

from importlib import import_module
from pathlib import Path

from deltaprop.errors import SettingError
from deltaprop.models.model import Model
from deltaprop.runtime import files

WRITERS = {".onnx": "to_onnx", ".py": "to_numpy", ".c": "to_c", ".csv": "to_csv"}


def export(model: Model, path: Path) -> Path:
    if path.suffix.lower() not in WRITERS:
        raise SettingError(f"The format goes by the name {path}: end it with one of {', '.join(WRITERS)}.")
    return files.write(path, import_module(f"{__name__}.{WRITERS[path.suffix.lower()]}").write(model))
