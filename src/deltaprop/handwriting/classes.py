"""This module lists the classes of the two shipped networks."""

DIGITS = "0123456789"
LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
OTHER = "?"  # This class stands for all other writing.
BARE_STROKES = ("1", "I")
SLASH = "/"
SMALL_MARKS = (".", ",", "-", ":", "=")
MARKS = (SLASH, *SMALL_MARKS)

# The glyph network names a character.
CHARACTERS = [*DIGITS, *LETTERS, OTHER]

# The window network says what has its centre in the middle of a window. That may be a character which needs
# one, two or three quarter turns anticlockwise to stand upright.
TURNED = ["turned right", "upside down", "turned left"]
WINDOW_CLASSES = [*CHARACTERS, *TURNED, *MARKS, "nothing"]
NOTHING = WINDOW_CLASSES.index("nothing")
