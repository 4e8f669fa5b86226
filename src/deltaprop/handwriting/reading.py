"""This module holds what `read` returns."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from deltaprop.handwriting.classes import DIGITS, LETTERS
from deltaprop.language import tr
from deltaprop.models.model import Model

MIN_SURE_CONFIDENCE = 0.9  # A character with less confidence is doubtful.
MAX_HINT_EXAMPLES = 8
MAX_GAP_IN_NUMBER = 1.6  # In a cell, digits that are closer than this many of their heights are one number.

_NUMBER = re.compile(r"-?\d*[.,]?\d+")

Box: TypeAlias = tuple[float, float, float, float]  # These are the left, top, right and bottom.


@dataclass(frozen=True)
class Character:
    """A character is one digit, letter or punctuation mark of a reading.

    Attributes:
        text: What it reads as. It is "?" if it clearly lies outside the alphabet.
        confidence: The chance that it is right.
        box: Its left, top, right and bottom, in pixels of the picture as a viewer shows it.
        starts_group: Whether it is the first of its line, or follows a space.
        resembles: A character outside the alphabet that it looks like, if any. "?" means other writing.
        probabilities: The probability of each label. It is empty for a punctuation mark.
        glyph: The picture of 28 x 28 pixels that was classified.

    Example:
        >>> import deltaprop as dp
        >>> character = dp.read(dp.load_data("mnist").x_test[0]).characters[0]
        >>> character.text, character.doubtful, character.glyph.shape
        ('7', False, (28, 28))
    """

    text: str
    confidence: float
    box: Box
    starts_group: bool = False
    resembles: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict, repr=False)
    glyph: np.ndarray = field(default_factory=lambda: np.zeros((28, 28), np.uint8), repr=False, compare=False)

    @property
    def doubtful(self) -> bool:
        """Returns whether the confidence is below 0.9."""
        return self.confidence < MIN_SURE_CONFIDENCE

    @property
    def height(self) -> float:
        """Returns the height of the box."""
        _, top, _, bottom = self.box
        return bottom - top


@dataclass(frozen=True)
class Cell:
    """A cell is one place of a table. `str(cell)` puts doubtful characters in square brackets.

    Attributes:
        characters: Its characters. An empty cell has none.
        has_unread_ink: Whether something is written in it that couldn't be read.
    """

    characters: list[Character] = field(default_factory=list)
    has_unread_ink: bool = False

    def __str__(self) -> str:
        return _join(self.characters, bracket_doubts=True) + ("[]" if self.has_unread_ink else "")

    @property
    def text(self) -> str:
        """Returns its text, which is "" if it is empty."""
        return _join(self.characters, bracket_doubts=False)

    @property
    def doubtful(self) -> bool:
        """Returns whether it has a doubtful character, or ink that couldn't be read."""
        return self.has_unread_ink or any(character.doubtful for character in self.characters)


CellRows: TypeAlias = list[list[Cell]]  # This is one table.


def make_cell(characters: list[Character]) -> Cell:
    """Returns a cell of these characters. People spread a number out to fill a cell, so it stays whole."""
    if len(characters) > 1 and characters[-1].text in (".", ",") and characters[-1].doubtful:
        characters = characters[:-1]  # No number ends like that, so it is a speck.
    if not characters:
        return Cell()
    first, *others = characters
    if _NUMBER.fullmatch("".join(character.text for character in characters)):
        max_gap = MAX_GAP_IN_NUMBER * max(character.height for character in characters)
        others = [
            replace(character, starts_group=False)
            if character.box[0] - before.box[2] < max_gap
            else character
            for before, character in pairwise(characters)
        ]
    return Cell([replace(first, starts_group=True), *others])


@dataclass(frozen=True)
class Reading:
    """A reading is the text of one picture. `str(reading)` puts doubtful characters in square brackets.

    Attributes:
        lines: The characters of each line, from the top line down.
        file: The picture's path, if it came from one.
        error: Why the picture couldn't be read, if it was one of several.
        annotated: The path of the picture with the characters drawn on it, if one was asked for.
        model: The model that named the characters.
        page: The number of its page, from 1, if it is a page of a PDF file or of a TIFF file with several.
        unread: The box of each piece of ink that looks like writing, but wasn't read.
        cells: The tables, if they were asked for. Each is a list of rows, and a row is a list of `Cell`s.

    Example:
        >>> import deltaprop as dp
        >>> reading = dp.read(dp.load_data("mnist").x_test[0])
        >>> reading.text, len(reading.lines), reading.hint
        ('7', 1, None)
    """

    lines: list[list[Character]]
    file: str | None = None
    error: str | None = None
    annotated: Path | None = None
    model: Model | None = field(default=None, repr=False, compare=False)
    page: int | None = None
    unread: list[Box] = field(default_factory=list)
    cells: list[CellRows] | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return self._join(bracket_doubts=True)

    @property
    def name(self) -> str:
        """Returns the file's path, with the page if it has one."""
        file = self.file or tr("The picture")
        return file if self.page is None else tr("{file}, page {page}", file=file, page=self.page)

    @property
    def tables(self) -> list[list[list[str]]]:
        """Returns the text of each cell, by table and row. There are none unless `table=True` was given."""
        return [[[cell.text for cell in row] for row in table] for table in self.cells or []]

    @property
    def text(self) -> str:
        """Returns the text, with a space between groups and a line break between lines."""
        return self._join(bracket_doubts=False)

    @property
    def characters(self) -> list[Character]:
        """Returns the characters of all the lines, in order."""
        return [character for line in self.lines for character in line]

    @property
    def confidence(self) -> float | None:
        """Returns the confidence of the least certain character, or None if there are no characters."""
        return min((character.confidence for character in self.characters), default=None)

    @property
    def doubtful_cells(self) -> list[tuple[int, int, int]]:
        """Returns the table, the row and the column of each doubtful cell, all counted from 0."""
        return [
            (table_number, row_number, column_number)
            for table_number, table in enumerate(self.cells or [])
            for row_number, row in enumerate(table)
            for column_number, cell in enumerate(row)
            if cell.doubtful
        ]

    @property
    def hint(self) -> str | None:
        """Returns advice if some of the writing seems to lie outside the alphabet, and otherwise None."""
        doubtful = [character for character in self.characters if character.doubtful]
        look_alikes = [character.resembles for character in doubtful if character.resembles]
        if not look_alikes:
            return None
        for alphabet, members in (("letters", set(LETTERS)), ("digits", set(DIGITS))):
            examples = [text for text in dict.fromkeys(look_alikes) if text in members]
            if examples:
                listed = ", ".join(examples[:MAX_HINT_EXAMPLES])
                if alphabet == "letters":
                    return tr(
                        "Some of it looks like letters ({listed}): try --alphabet letters or mixed.",
                        listed=listed,
                    )
                return tr(
                    "Some of it looks like digits ({listed}): try --alphabet digits or mixed.", listed=listed
                )
        return tr("Some of it looks like other writing: try another --alphabet, or a --model of your own.")

    @property
    def warning(self) -> str | None:
        """Returns a sentence about the ink that wasn't read, or None if there is none."""
        if not self.unread:
            return None
        if len(self.unread) == 1:
            return tr("Ink that looks like writing wasn't read in 1 place: --annotate shows where.")
        return tr(
            "Ink that looks like writing wasn't read in {count:,} places: --annotate shows where.",
            count=len(self.unread),
        )

    def as_dict(self) -> dict[str, Any]:
        """Returns what `deltaprop read --json` prints for this picture."""
        characters = [
            {
                "text": character.text,
                "confidence": round(character.confidence, 4),
                "box": list(character.box),
                "line": number,
                "doubtful": character.doubtful,
            }
            for number, line in enumerate(self.lines)
            for character in line
        ]
        result: dict[str, object] = {"file": self.file, "text": self.text, "characters": characters}
        if self.page is not None:
            result["page"] = self.page
        if self.cells is not None:
            result["tables"] = self.tables
            result["doubtful_cells"] = self.doubtful_cells
        if self.unread:
            result["unread"] = [list(box) for box in self.unread]
        if self.hint:
            result["hint"] = self.hint
        if self.error:
            result["error"] = self.error
        return result

    def with_boxes(self, move: Callable[[Box], Box]) -> "Reading":
        """Returns the same reading with every box moved, such as from a part of a picture to the whole."""

        def move_all(characters: list[Character]) -> list[Character]:
            return [replace(character, box=move(character.box)) for character in characters]

        def move_row(row: list[Cell]) -> list[Cell]:
            return [replace(cell, characters=move_all(cell.characters)) for cell in row]

        cells = None if self.cells is None else [list(map(move_row, table)) for table in self.cells]
        lines = list(map(move_all, self.lines))
        return replace(self, lines=lines, unread=list(map(move, self.unread)), cells=cells)

    def _join(self, bracket_doubts: bool) -> str:
        has_words = any(len(character.text) > 1 for character in self.characters)
        return "\n".join(_join(line, bracket_doubts, has_words) for line in self.lines)


def _join(characters: list[Character], bracket_doubts: bool, has_words: bool = False) -> str:
    """Joins characters into text. A user's model may have words as labels, and those get spaces."""
    has_words = has_words or any(len(character.text) > 1 for character in characters)
    text = ""
    for character in characters:
        if character.starts_group or has_words:
            text += " "
        text += f"[{character.text}]" if bracket_doubts and character.doubtful else character.text
    return text.lstrip(" ")
