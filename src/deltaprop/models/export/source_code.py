"""The exporters to Python and to C share these ways of writing source code."""

NUMBERS_PER_LINE = 8

# Both languages write arithmetic in the same way. Each {} stands for an argument.
ARITHMETIC = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "negative": "-{}",
}


def array_body(numbers: list[str]) -> str:
    """Lays out the numbers of an array in indented lines."""
    starts = range(0, len(numbers), NUMBERS_PER_LINE)
    return "\n".join(f"    {', '.join(numbers[start : start + NUMBERS_PER_LINE])}," for start in starts)
