"""Writing a term down: in plain text or in LaTeX, with names or with their numbers."""

import re
from dataclasses import dataclass

from deltaprop.teaching.terms import Operation, Quantity, Term

COMPARISON, SUM, NEGATION, PRODUCT, POWER, ATOM = range(6)  # how tightly each binds

# The symbol in text and in LaTeX, and its strength.
_INFIX = {
    "add": ("+", "+", SUM),
    "subtract": ("-", "-", SUM),
    "multiply": ("*", r"\cdot", PRODUCT),
    "divide": ("/", "/", PRODUCT),
    "less": ("<", "<", COMPARISON),
    "less_equal": ("<=", r"\le", COMPARISON),
    "greater": (">", ">", COMPARISON),
    "greater_equal": (">=", r"\ge", COMPARISON),
    "equal": ("==", "=", COMPARISON),
    "not_equal": ("!=", r"\ne", COMPARISON),
}
_SHORT_NAMES = {"maximum": "max", "minimum": "min", "log": "ln"}


@dataclass(frozen=True)
class Notation:
    latex: bool
    digits: int  # significant ones

    def number(self, value: float) -> str:
        text = f"{value + 0:.{self.digits}g}"  # adding zero turns -0.0 into 0.0
        return re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text) if self.latex else text

    def formula(self, term: Term) -> str:
        return self._write(term, False)[0]

    def numbers(self, term: Term) -> str:
        return self._write(term, True)[0]

    def _write(self, term: Term, numeric: bool) -> tuple[str, int]:
        """The text, and how tightly it holds together."""
        if isinstance(term, Operation):
            return self._operation(term.name, [self._write(each, numeric) for each in term.arguments])
        if isinstance(term, Quantity) and not numeric:
            return term.latex if self.latex else term.text, POWER if self.latex else ATOM
        text = self.number(term.value if isinstance(term, Quantity) else term)
        return text, NEGATION if text.startswith("-") else PRODUCT if "times" in text else ATOM

    def _operation(self, name: str, parts: list[tuple[str, int]]) -> tuple[str, int]:
        texts = [text for text, _ in parts]
        if name == "negative":
            return f"-{self._bracketed(*parts[0], PRODUCT)}", NEGATION
        if name == "pow":
            power = f"{{{texts[1]}}}" if self.latex else self._bracketed(*parts[1], ATOM)
            return f"{self._bracketed(*parts[0], ATOM)}^{power}", POWER
        if name == "divide" and self.latex:
            return rf"\frac{{{texts[0]}}}{{{texts[1]}}}", POWER
        if name == "log1p":
            return self._operation("log", [self._operation("add", [("1", ATOM), parts[0]])])
        if name in _INFIX:
            *symbols, strength = _INFIX[name]
            needed = strength + (name in ("subtract", "divide"))
            first = self._bracketed(*parts[0], min(strength, NEGATION), leads=True)
            rest = [self._bracketed(*part, needed) for part in parts[1:]]
            return f" {symbols[self.latex]} ".join([first, *rest]), strength
        name = _SHORT_NAMES.get(name, name)
        if self.latex:
            escaped = re.sub(r"[^\w']|_", r"\\_", name)
            name = (
                f"\\{name}" if name in ("exp", "tanh", *_SHORT_NAMES.values()) else f"\\mathrm{{{escaped}}}"
            )
        return f"{name}({', '.join(texts)})", ATOM

    def _bracketed(self, text: str, strength: int, needed: int, leads: bool = False) -> str:
        """A minus sign may lead a sum or a product, but never follows another sign."""
        if strength >= needed and (leads or not text.startswith("-")):
            return text
        return rf"\left({text}\right)" if self.latex else f"({text})"
