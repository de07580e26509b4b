"""The problems: a table or a block of text, and then whatever dirt the seed draws."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from benchmarks.datasets import generated_text


class Case(NamedTuple):
    X: Any
    y: np.ndarray
    weights: np.ndarray
    options: dict[str, Any]
    clean: Any  # X before its outlying cells were set
    dirt: list[str]


class Dice:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)

    def pick(self, *choices: Any) -> Any:
        return choices[self.random.integers(len(choices))]

    def chance(self, probability: float) -> bool:
        return bool(self.random.random() < probability)

    def power(self, low: float, high: float, count: int | None = None) -> Any:
        return 10.0 ** self.random.uniform(low, high, count)


def draw(seed: int) -> Case:
    dice, dirt = Dice(seed), []
    text, K = dice.chance(0.2), dice.pick(2, 2, 3, 5)
    X, y = _text(dice, K, seed) if text else _table(dice, K)
    n, random = len(y), dice.random
    if text and dice.chance(0.8):
        X = sparse.hstack([X, _numbers(dice, y)], "csr")
        dirt.append("heavy columns")
    if dice.chance(0.15):
        kept = np.flatnonzero((y != K - 1) | (np.cumsum(y == K - 1) <= dice.pick(1, 2, 3)))
        X, y, n = X[kept], y[kept], len(kept)
        dirt.append("a rare class")
    if dice.chance(0.15):
        copies = random.integers(n, size=dice.pick(1, 3, 10))
        X, y = X[np.append(np.arange(n), copies)], np.append(y, (y[copies] + 1) % K)
        n = len(y)
        dirt.append("conflicting duplicates")
    weights = dice.pick(np.ones(n), np.ones(n), random.integers(4, size=n) * 1.0, random.lognormal(size=n))
    if dice.chance(0.1):
        few = random.random(n) < dice.pick(0.01, 0.5)
        weights = dice.pick(np.where(few, 1e10, 1.0), np.where(few, 1.0, 1e-10), dice.power(-5, 5, n))
        dirt.append("weights 1e10 apart")
    firsts = np.unique(y, return_index=True)[1]
    weights[firsts] = np.where(weights[firsts] > 0, weights[firsts], 1.0)
    clean = X = X if text else dice.pick(np.asarray, np.asarray, sparse.csr_array)(X)
    if dice.chance(0.3):
        X = _with_outliers(dice, X)
        dirt.append("outlying cells")
    return Case(X, y, weights, _options(dice, text), clean, ["text" if text else "table", *dirt])


def _table(dice: Dice, K: int) -> tuple[np.ndarray, np.ndarray]:
    n = dice.pick(2000, 5000) if dice.chance(0.05) else dice.pick(8, 20, 60, 150, 400)
    d, random = dice.pick(60, 150) if dice.chance(0.05) else dice.pick(1, 2, 5, 12, 30), dice.random
    y = random.permutation(np.arange(n) % K)
    X = random.normal(size=(K, d))[y] * dice.pick(0.0, 0.5, 3.0) + random.normal(size=(n, d))
    X = dice.pick(X, X, X.round(), X * (random.random(X.shape) < 0.3))
    extras = X[:, :1], np.ones((n, 1)), np.zeros((n, 1)), X[:, :1] - 2 * X[:, -1:]
    X = np.hstack([X, *(extra for extra in extras if dice.chance(0.25))])
    d = X.shape[1]
    return X * dice.pick(1.0, dice.power(-6, 9), dice.power(-6, 9, d), dice.power(-2, 3, d)), y


def _text(dice: Dice, K: int, seed: int) -> tuple[sparse.csr_array, np.ndarray]:
    n, words = (
        (5000, 20_000) if dice.chance(0.02) else (dice.pick(60, 200, 600), dice.pick(300, 2000, 20_000))
    )
    X, y = generated_text(n, words, K, dice.pick(10, 40), seed)
    return sparse.csr_array(X), y


def _numbers(dice: Dice, y: np.ndarray) -> sparse.csr_array:
    """One to twenty dense columns, of any size and offset. Some tell a little of the class."""
    count, random = dice.pick(1, 1, 2, 4, 8, 20), dice.random
    values = random.normal(size=(len(y), count)) + random.normal(size=(y.max() + 1, count))[y] * 0.3
    values = np.where(random.random(count) < 0.3, np.exp(values), values)
    offsets = dice.power(0, 4, count) * (random.random(count) < 0.5)
    return sparse.csr_array((values + offsets) * dice.power(-1, 8, count))


def _with_outliers(dice: Dice, X: Any) -> Any:
    """One to three cells, of either sign and in rows of any class."""
    count, random = dice.pick(1, 1, 2, 3), dice.random
    sizes = dice.pick(dice.power(6, 38, count), np.full(count, dice.power(6, 38)))
    values = sizes * random.choice([-1.0, 1.0], count)
    if not sparse.issparse(X):
        X = X.copy()
        X.ravel()[random.integers(X.size, size=count)] = values
    elif X.nnz:
        X = X.copy()
        X.data[random.integers(X.nnz, size=count)] = values
    return X


def _options(dice: Dice, text: bool) -> dict[str, Any]:
    return {
        "C": np.inf if dice.chance(0.1) else dice.power(-2, 2) if text else dice.power(-4, 6),
        "loss": dice.pick("hinge", "squared_hinge"),
        "multi_class": dice.pick("weston_watkins", "crammer_singer", "ovr"),
        "delta": dice.pick(1.0, 1.0, 0.1, 5.0),
        "penalty": dice.pick("l2", "l2", "l1", "elasticnet"),
        "l1_ratio": dice.random.uniform(),
        "max_norm": dice.pick(None, None, None, dice.power(-2, 2)),
        "fit_intercept": dice.pick(True, True, False),
        "standardize": dice.pick(False, False, False, True),
    }
