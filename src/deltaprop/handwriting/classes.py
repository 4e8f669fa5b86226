"""The classes of the two shipped networks."""

DIGITS, LETTERS, OTHER, MARKS = "0123456789", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "?", ".,-"
CHARACTERS = [*DIGITS, *LETTERS, OTHER]  # the classes of the network for glyphs
CANDIDATE_CLASSES = [*CHARACTERS, *MARKS, "dirt", "wrong cut"]  # and of the one for cuts
DIRT, WRONG_CUT = len(CANDIDATE_CLASSES) - 2, len(CANDIDATE_CLASSES) - 1
