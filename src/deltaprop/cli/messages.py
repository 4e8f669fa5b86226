"""Messages go to standard error, so that standard output holds only a command's result."""

import sys


def tell_user(message: str, end: str = "\n") -> None:
    print(message, end=end, file=sys.stderr, flush=True)
