"""This module holds what `read` returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from deltaprop.handwriting.classes import DIGITS, LETTERS
from deltaprop.models.model import Model

MIN_SURE_CONFIDENCE = 0.9  # A character with less confidence is doubtful.
MAX_HINT_EXAMPLES = 8


@dataclass(frozen=True)
class Character:
    """A character is one digit, letter or punctuation mark of a reading.

    Attributes:
        text: What it reads as. It is "?" if it clearly lies outside the alphabet.
        confidence: The chance that it is right.
        box: Its left, top, right and bottom, in pixels of the upright picture.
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
    box: tuple[float, float, float, float]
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
class Reading:
    """A reading is the text of one picture. `str(reading)` puts doubtful characters in square brackets.

    Attributes:
        lines: The characters of each line, from the top line down.
        file: The picture's path, if it came from one.
        error: Why the picture couldn't be read, if it was one of several.
        annotated: The path of the picture with the characters drawn on it, if one was asked for.
        model: The model that named the characters.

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

    def __str__(self) -> str:
        return self._join(bracket_doubts=True)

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
                return f"Some of it looks like {alphabet} ({listed}): try --alphabet {alphabet} or mixed."
        return "Some of it looks like other writing: try another --alphabet, or a --model of your own."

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
        if self.hint:
            result["hint"] = self.hint
        if self.error:
            result["error"] = self.error
        return result

    def _join(self, bracket_doubts: bool) -> str:
        """Joins the characters into text. A user's model may have words as labels, and those get spaces."""
        has_words = any(len(character.text) > 1 for character in self.characters)
        texts = []
        for line in self.lines:
            text = ""
            for character in line:
                if character.starts_group or has_words:
                    text += " "
                text += f"[{character.text}]" if bracket_doubts and character.doubtful else character.text
            texts.append(text.lstrip(" "))
        return "\n".join(texts)
