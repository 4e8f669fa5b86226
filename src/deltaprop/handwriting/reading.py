"""What `read` returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from deltaprop.handwriting.classes import DIGITS, LETTERS
from deltaprop.models import Model

DOUBTFUL = 0.9


@dataclass(frozen=True)
class Character:
    text: str
    confidence: float  # the chance that it is right
    box: tuple[float, float, float, float]  # left, top, right and bottom, in the upright picture's pixels
    starts_group: bool = False
    resembles: str | None = None  # something outside the alphabet; "?" for other writing
    probabilities: dict[str, float] = field(default_factory=dict, repr=False)
    glyph: np.ndarray | None = field(default=None, repr=False, compare=False)  # 28 x 28, as a model takes it

    @property
    def doubtful(self) -> bool:
        return self.confidence < DOUBTFUL


@dataclass(frozen=True)
class Reading:
    lines: list[list[Character]]
    file: str | None = None
    error: str | None = None  # why it couldn't be read, when it was one of several
    annotated: Path | None = None  # the picture with the characters drawn on it, if one was asked for
    model: Model | None = field(default=None, repr=False, compare=False)  # that named the characters

    def __str__(self) -> str:
        """The text, with doubtful characters in square brackets."""
        return self._spelt(lambda each: f"[{each.text}]" if each.doubtful else each.text)

    @property
    def text(self) -> str:
        return self._spelt(lambda each: each.text)

    @property
    def characters(self) -> list[Character]:
        return [character for line in self.lines for character in line]

    @property
    def confidence(self) -> float | None:
        """Of the least certain character."""
        return min((character.confidence for character in self.characters), default=None)

    @property
    def hint(self) -> str | None:
        """On writing that seems to lie outside the alphabet."""
        odd = [each.resembles for each in self.characters if each.doubtful and each.resembles]
        for family, name in ((LETTERS, "letters"), (DIGITS, "digits")):
            if found := [each for each in dict.fromkeys(odd) if each in tuple(family)]:
                return (
                    f"Some of it looks like {name} ({', '.join(found[:8])}): try --alphabet {name} or mixed."
                )
        return (
            "Some of it looks like other writing: try another --alphabet, or a --model of your own."
            if odd
            else None
        )

    def as_dict(self) -> dict[str, Any]:
        characters = [
            {
                "text": each.text,
                "confidence": round(each.confidence, 4),
                "box": list(each.box),
                "line": number,
                "doubtful": each.doubtful,
            }
            for number, line in enumerate(self.lines)
            for each in line
        ]
        notes = {name: value for name, value in (("hint", self.hint), ("error", self.error)) if value}
        return {"file": self.file, "text": self.text, "characters": characters, **notes}

    def _spelt(self, spell: Callable[[Character], str]) -> str:
        are_words = any(len(character.text) > 1 for character in self.characters)
        return "\n".join(
            "".join(" " * (each.starts_group or are_words) + spell(each) for each in line).lstrip(" ")
            for line in self.lines
        )
