"""This module measures how far readings are from the truth."""

import numpy as np


def align(read, truth):
    """Returns the edit distance between two sequences, and whether each item that was read is right."""
    # distances[i, j] is the distance between the first i items read and the first j true ones.
    distances = np.add.outer(np.arange(len(read) + 1), np.arange(len(truth) + 1))

    def by_pairing(i, j):
        return distances[i - 1, j - 1] + (0 if read[i - 1] == truth[j - 1] else 1)

    for i in range(1, len(read) + 1):
        for j in range(1, len(truth) + 1):
            distances[i, j] = min(by_pairing(i, j), distances[i - 1, j] + 1, distances[i, j - 1] + 1)

    is_right = [False] * len(read)
    i, j = len(read), len(truth)
    while i > 0 and j > 0:
        if distances[i, j] == by_pairing(i, j):
            i -= 1
            j -= 1
            is_right[i] = read[i] == truth[j]
        elif distances[i, j] == distances[i - 1, j] + 1:
            i -= 1
        else:
            j -= 1
    return int(distances[-1, -1]), is_right


def character_error_rate(texts, truths):
    """Returns the edits for each true character, without spaces and punctuation."""
    edits = 0
    for text, truth in zip(texts, truths, strict=True):
        distance, _ = align(_letters_and_digits(text), _letters_and_digits(truth))
        edits += distance
    return edits / sum(len(_letters_and_digits(truth)) for truth in truths)


def group_accuracy(texts, truths):
    """Returns the share of the true groups, such as -3.5, that were read exactly."""
    right = 0
    for text, truth in zip(texts, truths, strict=True):
        _, is_right = align(text.split(), _groups(truth))
        right += is_right.count(True)
    return right / sum(len(_groups(truth)) for truth in truths)


def outcomes(readings, truths):
    """Returns two rows, with a column for each letter or digit: its confidence, and whether it is right."""
    confidences = []
    are_right = []
    for reading, truth in zip(readings, truths, strict=True):
        characters = [character for character in reading.characters if character.text.isalnum()]
        _, is_right = align([character.text for character in characters], _letters_and_digits(truth))
        confidences += [character.confidence for character in characters]
        are_right += is_right
    return np.array([confidences, are_right])


def _groups(truth):
    return truth.replace("|", " ").split()


def _letters_and_digits(text):
    return "".join(filter(str.isalnum, text))
