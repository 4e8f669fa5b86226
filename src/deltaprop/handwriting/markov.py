"""This module weighs each step of a sequence by its neighbours, with a hidden Markov model."""

import numpy as np

MAX_LOG_RATIO = 50  # It keeps `exp` from overflowing.


def word_or_code_posteriors(
    likelihoods: np.ndarray,
    word_start: np.ndarray,
    word_transitions: np.ndarray,
    code_states: np.ndarray,
    code_share: float,
) -> np.ndarray:
    """Blends two views of a group, by how well each fits.

    In a word, each state depends on the one before. In a code, each has the probabilities `code_states`.
    """
    as_word, word_log_likelihood = forward_backward(likelihoods, word_start, word_transitions)
    totals = likelihoods @ code_states
    as_code = likelihoods * code_states / totals[:, None]
    word_over_code = np.exp(min(MAX_LOG_RATIO, word_log_likelihood - np.log(totals).sum()))
    code_probability = code_share / (code_share + (1 - code_share) * word_over_code)
    return as_word + code_probability * (as_code - as_word)


def forward_backward(
    likelihoods: np.ndarray, start: np.ndarray, transitions: np.ndarray
) -> tuple[np.ndarray, float]:
    """Returns each state's probability at each step of a hidden Markov model, and the log likelihood."""
    posteriors = np.empty_like(likelihoods)
    log_likelihood = 0.0
    prior = start
    for step, row in enumerate(likelihoods):
        total = prior @ row
        posteriors[step] = prior * row / total
        log_likelihood += np.log(total)
        prior = posteriors[step] @ transitions
    for step in reversed(range(len(likelihoods) - 1)):
        next_prior = posteriors[step] @ transitions
        posteriors[step] *= transitions @ (posteriors[step + 1] / next_prior)
    return posteriors, log_likelihood
