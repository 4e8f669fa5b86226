"""This module holds the arithmetic on whole numbers that Python has no name for."""


def ceil_div(total: int, size: int) -> int:
    """Divides and rounds up, which gives the number of groups of `size` that hold `total` things."""
    return (total + size - 1) // size
