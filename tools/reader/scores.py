"""How far a reading is from the truth."""

import numpy as np


def align(read, truth):
    """The fewest edits, and for each item that was read, whether it is right."""
    costs = np.add.outer(np.arange(len(read) + 1), np.arange(len(truth) + 1))
    for i, ours in enumerate(read):
        for j, theirs in enumerate(truth):
            costs[i + 1, j + 1] = min(
                costs[i, j] + (ours != theirs), costs[i, j + 1] + 1, costs[i + 1, j] + 1
            )
    right, i, j = [False] * len(read), len(read), len(truth)
    while i and j:
        if costs[i, j] == costs[i - 1, j - 1] + (read[i - 1] != truth[j - 1]):
            i, j = i - 1, j - 1
            right[i] = read[i] == truth[j]
        else:
            i, j = (i - 1, j) if costs[i, j] == costs[i - 1, j] + 1 else (i, j - 1)
    return int(costs[-1, -1]), right


def bare(text):
    return "".join(filter(str.isalnum, text))


def character_error(texts, truths):
    """Edits for each true character, without spaces and punctuation."""
    edits = sum(align(bare(text), bare(truth))[0] for text, truth in zip(texts, truths, strict=True))
    return edits / sum(len(bare(truth)) for truth in truths)


def exact_groups(texts, truths):
    """The share of the true groups, such as -3.5, that were read exactly."""
    right = sum(sum(align(text.split(), truth.split())[1]) for text, truth in zip(texts, truths, strict=True))
    return right / sum(len(truth.split()) for truth in truths)


def outcomes(readings, truths):
    """For each letter or digit that was read: its confidence, and whether it is right."""
    found = []
    for reading, truth in zip(readings, truths, strict=True):
        characters = [each for each in reading.characters if each.text.isalnum()]
        right = align([each.text for each in characters], bare(truth))[1]
        found += [(each.confidence, is_right) for each, is_right in zip(characters, right, strict=True)]
    return np.array(found).T
