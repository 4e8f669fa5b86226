"""The command `read`."""

import json
import re
import sys
from pathlib import Path
from typing import Any

from deltaprop.errors import DataError
from deltaprop.handwriting.reader import pictures_in, read_each
from deltaprop.handwriting.reading import Reading
from deltaprop.runtime import files


def read(pictures: list[str], output: str | None, as_json: bool, **options: Any) -> None:
    found, readings = pictures_in(pictures), []
    if output is not None:
        from deltaprop.data import writing

        inputs = [Path(each).expanduser() for each in [*found, options["model"]] if each]
        writing.check_format(files.check_output(output, filter(Path.exists, inputs)))
    try:
        for reading in read_each(found, **options):
            readings.append(reading)
            if as_json:
                print(json.dumps(reading.as_dict()), flush=True)
            elif output is None and not reading.error:
                _print_text(reading, named=found != pictures[:1])
            if reading.error and len(found) > 1:
                _say(f"deltaprop: {reading.error}")
    finally:  # after Ctrl-C too
        if output is not None and any(not reading.error for reading in readings):
            _save(readings, Path(output))
    _comment(readings, in_brackets=output is None and not as_json)
    if errors := [reading.error for reading in readings if reading.error]:
        raise DataError(
            errors[0] if len(found) == 1 else f"{len(errors):,} of {len(found):,} pictures couldn't be read."
        )


def _print_text(reading: Reading, named: bool) -> None:
    lines = str(reading).splitlines()
    for line in [f"{reading.file}: {line}" for line in lines or [""]] if named else lines:
        print(line, flush=True)


def _save(readings: list[Reading], path: Path) -> None:
    from deltaprop.handwriting.transcripts import write_readings

    write_readings(readings, path)
    _say(f"Saved the text of {len(readings):,} picture{'s' * (len(readings) > 1)} to {path}")
    if path.suffix.lower() != ".xlsx" and any(re.match(r"-?0\d", reading.text) for reading in readings):
        _say("The file has the leading zeros, but Excel hides them in a CSV file: for Excel, write .xlsx.")


def _comment(readings: list[Reading], in_brackets: bool) -> None:
    characters = [character for reading in readings for character in reading.characters]
    if doubts := sum(character.doubtful for character in characters):
        _say(f"Doubtful{', and in [brackets]' * in_brackets}: {doubts:,} of {len(characters):,} characters.")
    elif not characters and not all(reading.error for reading in readings):
        _say("No writing was found.")
    if hinted := [reading for reading in readings if reading.hint]:
        more = f" and {len(hinted) - 1:,} more" * (len(hinted) > 1)
        _say(f"{hinted[0].file}{more}: " * (len(readings) > 1) + str(hinted[0].hint))
    if drawn := [reading.annotated for reading in readings if reading.annotated]:
        _say(f"Saved {drawn[0]}" + f" and {len(drawn) - 1:,} more" * (len(drawn) > 1))


def _say(message: str) -> None:
    print(message, file=sys.stderr)
