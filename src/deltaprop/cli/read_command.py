"""This module holds the command `read`."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from deltaprop.cli.messages import tell_user
from deltaprop.errors import DataError, SettingError
from deltaprop.handwriting.reader import existing_files, list_pictures, read_each
from deltaprop.handwriting.reading import Reading
from deltaprop.language import tr
from deltaprop.runtime.files import claim_free_name
from deltaprop.runtime.output_kinds import PREDICTIONS, READ_TABLES

LEADING_ZERO = re.compile(r"-?0\d")


def read(
    pictures: list[str],
    output: str | None,
    as_json: bool,
    alphabet: str | None,
    model: str | None,
    annotate: str | None,
    table: bool,
    region: list[float] | None,
) -> None:
    """Reads the pictures, and prints or saves their text. A bad picture doesn't stop the others."""
    sources = list_pictures(pictures)
    if output is not None:
        _check_output(Path(output), existing_files([*sources, model]), table)
    prints_text = output is None and not as_json
    # A folder or a pattern gets file names in the output, even if it has only one picture.
    is_one_named_file = len(sources) == 1 and sources[0] == pictures[0]

    readings = []
    try:
        for reading in read_each(sources, alphabet, model, annotate, table, region):
            readings.append(reading)
            if as_json:
                print(json.dumps(reading.as_dict()), flush=True)
            elif prints_text and not reading.error:
                _print_text(reading, with_name=not is_one_named_file or reading.page is not None)
            if reading.error and (len(sources) > 1 or reading.page is not None):
                tell_user(f"deltaprop: {reading.error}")
    except BaseException:
        # What has been read is saved after Ctrl-C too, but never in the place of a complete table.
        if output is not None and _has_anything_to_save(readings, table):
            partial_output = Path(output).expanduser().with_stem(f"{Path(output).stem}-partial")
            _save(readings, claim_free_name(partial_output), table)
        raise
    if output is not None and _has_anything_to_save(readings, table):
        _save(readings, Path(output), table)

    _report_doubts(readings, in_brackets=prints_text)
    _report_first(readings, lambda reading: reading.hint)
    _report_first(readings, lambda reading: reading.warning)
    if table and not as_json:
        _report_first(readings, _describe_outside_tables)
    _report_annotations(readings)
    _raise_errors(readings)
    if output is not None and not _has_anything_to_save(readings, table):
        raise DataError(tr("No table was found, so {output} wasn't written.", output=output))


def _check_output(path: Path, inputs: list[Path], as_tables: bool) -> None:
    from deltaprop.data import writing  # Polars loads only for a table, to keep start-up fast.

    if as_tables and path.suffix.lower() in (".parquet", *writing.REFUSED_SUFFIXES):
        raise SettingError(tr("--table can't write {path}: end its name with .xlsx or .csv.", path=path))
    writing.check_table_output(path, inputs, READ_TABLES if as_tables else PREDICTIONS)


def _print_text(reading: Reading, with_name: bool) -> None:
    lines = str(reading).splitlines()
    if reading.cells is not None:
        # Tabs let the text be pasted into a spreadsheet. An empty line parts two tables.
        lines = ["\t".join(map(str, row)) for table in reading.cells for row in [[], *table]][1:]
    if with_name:
        lines = [f"{reading.name}: {line}" for line in lines or [""]]  # A blank picture is listed too.
    for line in lines:
        print(line, flush=True)


def _has_any_result(readings: list[Reading]) -> bool:
    return any(not reading.error for reading in readings)


def _has_anything_to_save(readings: list[Reading], as_tables: bool) -> bool:
    return any(reading.cells for reading in readings) if as_tables else _has_any_result(readings)


def _save(readings: list[Reading], path: Path, as_tables: bool) -> None:
    from deltaprop.handwriting import transcripts  # It loads Polars, which is slow to start.

    is_workbook = path.suffix.lower() == ".xlsx"
    if as_tables:
        transcripts.write_tables(readings, path)
        tables = [table for reading in readings for table in reading.tables]
        texts = [text for table in tables for row in table for text in row]
        if len(tables) > 1:
            tell_user(tr("Saved {count:,} tables to {path}", count=len(tables), path=path))
        else:
            tell_user(
                tr(
                    "Saved a table of {rows} x {columns} to {path}",
                    rows=len(tables[0]),
                    columns=len(tables[0][0]),
                    path=path,
                )
            )
        _report_doubtful_cells(readings, are_coloured=is_workbook)
        _report_first(
            readings, lambda reading: None if reading.cells or reading.error else tr("It has no table.")
        )
    else:
        transcripts.write_readings(readings, path)
        texts = [reading.text for reading in readings]
        if len(readings) > 1:
            tell_user(tr("Saved the text of {count:,} pictures to {path}", count=len(readings), path=path))
        else:
            tell_user(tr("Saved the text of 1 picture to {path}", path=path))
    if not is_workbook and any(LEADING_ZERO.match(text) for text in texts):
        tell_user(
            tr("The file has the leading zeros, but Excel hides them in a CSV file: for Excel, write .xlsx.")
        )


def _report_doubtful_cells(readings: list[Reading], are_coloured: bool) -> None:
    count = sum(len(reading.doubtful_cells) for reading in readings)
    if count and are_coloured:
        tell_user(tr("Cells to check, in orange: {count:,}.", count=count))
    elif count:
        tell_user(tr("Cells to check: {count:,}. To see them in colour, write .xlsx.", count=count))


def _describe_outside_tables(reading: Reading) -> str | None:
    cells = [cell for table in reading.cells or [] for row in table for cell in row]
    outside = len(reading.characters) - sum(len(cell.characters) for cell in cells)
    return (
        tr("Characters outside of the tables: {outside:,}. --json has them too.", outside=outside)
        if outside
        else None
    )


def _report_doubts(readings: list[Reading], in_brackets: bool) -> None:
    characters = [character for reading in readings for character in reading.characters]
    doubtful = [character for character in characters if character.doubtful]
    if doubtful and in_brackets:
        tell_user(
            tr(
                "Doubtful, and in [brackets]: {count:,} of {characters_count:,} characters.",
                count=len(doubtful),
                characters_count=len(characters),
            )
        )
    elif doubtful:
        tell_user(
            tr(
                "Doubtful: {count:,} of {characters_count:,} characters.",
                count=len(doubtful),
                characters_count=len(characters),
            )
        )
    elif not characters and _has_any_result(readings) and not any(reading.unread for reading in readings):
        tell_user(tr("No writing was found."))


def _report_first(readings: list[Reading], describe: Callable[[Reading], str | None]) -> None:
    """Tells the first reading's message, and how many other readings have one."""
    described = [reading for reading in readings if describe(reading)]
    if not described:
        return
    message = str(describe(described[0]))
    if len(readings) > 1:
        message = f"{_name_first([reading.name for reading in described])}: {message}"
    tell_user(message)


def _report_annotations(readings: list[Reading]) -> None:
    paths = [str(reading.annotated) for reading in readings if reading.annotated]
    if paths:
        tell_user(tr("Saved {name_first}", name_first=_name_first(paths)))


def _raise_errors(readings: list[Reading]) -> None:
    errors = [reading.error for reading in readings if reading.error]
    if not errors:
        return
    if len(readings) == 1:
        raise DataError(errors[0])
    raise DataError(
        tr(
            "{count:,} of {readings_count:,} pictures couldn't be read.",
            count=len(errors),
            readings_count=len(readings),
        )
    )


def _name_first(names: list[str]) -> str:
    """Names the first file, and counts the others."""
    if len(names) == 1:
        return names[0]
    return tr("{names} and {count:,} more", names=names[0], count=len(names) - 1)
