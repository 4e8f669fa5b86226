"""This module lists the classes of the two shipped networks."""

DIGITS = "0123456789"
LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
OTHER = "?"  # This class stands for all other writing.
MARKS = (".", ",", "-")

# The glyph network names a character.
CHARACTERS = [*DIGITS, *LETTERS, OTHER]

# The cuts network also says whether a candidate is a character at all.
CANDIDATE_CLASSES = [*CHARACTERS, *MARKS, "dirt", "wrong cut"]
DIRT = CANDIDATE_CLASSES.index("dirt")
WRONG_CUT = CANDIDATE_CLASSES.index("wrong cut")
