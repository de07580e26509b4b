"""Tell when a stream has changed: the latest iterate predicts new rows better than the average does.

On a steady stream the average is the better of the two (paired learners: Bach and Maloof 2008). Each row on
which just one is right is a bet on the iterate, and the bets add up in a CUSUM test (Page 1954).
"""

import numpy as np

from hingeline.jit import inline
from hingeline.matrix.entries import Storage
from hingeline.solvers.minibatch.proximal import average_share
from hingeline.solvers.minibatch.state import Iterates, Method, StepHistory
from hingeline.solvers.minibatch.wide import score_by_entry

# The test's state: the log of the bets' gain; the largest recent weight; the last label; and a second CUSUM,
# of the log-likelihood ratio of labels that repeat against labels in random order.
_EVIDENCE, _HEAVIEST, _LABEL, _SORTED = range(4)


def no_evidence() -> np.ndarray:
    return np.array([0.0, 0.0, -1.0, 0.0])


@inline
def has_drifted(
    X: Storage,
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
    iterates: Iterates,
    method: Method,
    history: StepHistory,
    test: np.ndarray,
    class_shares: np.ndarray,
) -> bool:
    """Bet on the first of a batch's rows. `scores` holds the iterate's for the batch, and room after them."""
    tuning, share = method.tuning, average_share(method, history)
    averaged, rows = scores[len(rows) :], rows[: 1 + (len(rows) - 1) // tuning.drift_stride]
    score_by_entry(X, rows, iterates.average, averaged)
    for r, i in enumerate(rows):
        label = labels[i]
        for k in range(scores.shape[1]):
            averaged[r, k] += share * (scores[r, k] - averaged[r, k])
        test[_HEAVIEST] = max(weights[i], tuning.drift_fading * test[_HEAVIEST])
        # In rows sorted by class the iterate wins only by echoing the last label.
        if test[_SORTED] < tuning.sorted_evidence:
            lead = _is_right(scores[r], label) - _is_right(averaged[r], label)
            gain = np.log1p(tuning.drift_stake * lead * weights[i] / test[_HEAVIEST]) if lead else 0.0
            test[_EVIDENCE] = max(0.0, test[_EVIDENCE] + gain)
        repeats = (1 - tuning.sorted_switch) * (label == test[_LABEL]) / class_shares[label]
        evidence = test[_SORTED] + np.log(repeats + tuning.sorted_switch)
        test[_LABEL], test[_SORTED] = label, min(max(0.0, evidence), tuning.sorted_memory)
    drifted = test[_EVIDENCE] > tuning.drift_evidence
    test[_EVIDENCE] *= not drifted
    return drifted


@inline
def _is_right(scores: np.ndarray, label: int) -> float:
    if len(scores) == 1:
        return 1.0 * ((scores[0] > 0) == label)
    rivals = 0
    for score in scores:
        rivals += score >= scores[label]
    return 1.0 * (rivals == 1)
