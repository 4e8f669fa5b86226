"""This module finds the best path through a line's candidates: the one way to use each segment once.

The candidates form a lattice. Its nodes are the boundaries between segments, and each candidate is an edge
from its first segment to its stop. Scores are logarithms, so they add up along a path.
"""

import math

import numpy as np


def best_path(firsts: list[int], stops: list[int], scores: list[float]) -> list[int]:
    """Returns the candidates of the best path, by Viterbi's algorithm. They must be sorted by `firsts`."""
    end = max(stops)
    best_scores = [0.0] + [-math.inf] * end
    best_edge_into = [0] * (end + 1)
    for candidate, (first, stop, score) in enumerate(zip(firsts, stops, scores, strict=True)):
        if best_scores[first] + score > best_scores[stop]:
            best_scores[stop] = best_scores[first] + score
            best_edge_into[stop] = candidate
    path = []
    node = end
    while node > 0:
        path.append(best_edge_into[node])
        node = firsts[path[-1]]
    return path[::-1]


def path_posteriors(firsts: list[int], stops: list[int], scores: list[float]) -> np.ndarray:
    """Returns the probability that each candidate is on the true path, by the forward-backward algorithm."""
    end = max(stops)
    edges = list(zip(firsts, stops, scores, strict=True))
    forward = [0.0] + [-math.inf] * end
    for first, stop, score in edges:
        forward[stop] = _log_add(forward[stop], forward[first] + score)
    backward = [-math.inf] * end + [0.0]
    for first, stop, score in reversed(edges):
        backward[first] = _log_add(backward[first], backward[stop] + score)
    return np.exp([forward[first] + backward[stop] + score - forward[end] for first, stop, score in edges])


def _log_add(a: float, b: float) -> float:
    """Returns log(exp(a) + exp(b)), without overflow."""
    if min(a, b) == -math.inf:
        return max(a, b)
    return max(a, b) + math.log1p(math.exp(-abs(a - b)))
