"""Cross-validation folds whose training parts hold every class."""

import numbers
from typing import Any, NamedTuple

import numpy as np
import sklearn

from hingeline.training import Arrays

DEFAULT_FOLDS = 5
_NEVER = -1  # the fold of a row that is always trained on


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def make_folds(cv: Any, data: Arrays, seed: int, groups: Any = None) -> list[Fold]:
    """Row numbers for `cv`: a count, a splitter or a list of splits. Rows of no weight are left out.

    A count gives shuffled, stratified folds, which keep `groups` together.
    """
    X, labels, weights, classes = data
    if groups is not None and len(groups) != len(labels):
        raise ValueError(f"groups has {len(groups)} values, but there are {len(labels)} rows.")
    if is_count(cv):
        folds = _stratified(int(cv or DEFAULT_FOLDS), data, seed, groups)
    else:
        everything = np.arange(len(labels))
        splits = sklearn.model_selection.check_cv(cv).split(X, classes[labels], groups)
        parts = (
            [everything[np.asarray(part)] if len(part) else everything[:0] for part in s] for s in splits
        )
        folds = [Fold(train[weights[train] > 0], test[weights[test] > 0]) for train, test in parts]
    folds = [fold for fold in folds if len(fold.test)]
    if not folds:
        raise ValueError("cv gives no fold that holds out a row with any weight.")
    for number, fold in enumerate(folds, 1):
        if missing := classes[np.bincount(labels[fold.train], minlength=len(classes)) == 0].tolist():
            raise ValueError(
                f"The training rows of fold {number} have none of class {', '.join(map(repr, missing))}. "
                "Use folds that spread every class, or leave that class out."
            )
    return folds


def time_folds(count: int, data: Arrays, times: np.ndarray, groups: np.ndarray | None = None) -> list[Fold]:
    """The later half of the rows in `count` periods, the latest first. Each is predicted from its past.

    Rows of one time stay together. A row is not held out if its group is in the past, and a class that
    first appears in a period is trained on its earliest row.
    """
    rows = data.weights.nonzero()[0]
    order = rows[np.argsort(times[rows], kind="stable")]
    ranked = times[order]
    cuts = ranked[(len(order) * np.linspace(0.5, 1, count, endpoint=False)).astype(int)]
    starts = np.unique(np.searchsorted(ranked, cuts, side="left"))
    if not starts[0]:  # half the rows share the first time
        starts = np.unique([np.searchsorted(ranked, cuts[0], side="right"), *starts[1:]])
    firsts = np.unique(data.labels[order], return_index=True)[1]
    folds = []
    for start, end in zip(starts, [*starts[1:], len(order)], strict=True):
        newcomers = order[firsts[firsts >= start]]
        train, test = np.append(order[:start], newcomers), np.setdiff1d(order[start:end], newcomers)
        test = test if groups is None else test[~np.isin(groups[test], groups[train])]
        folds += [Fold(np.sort(train), test)] if len(test) else []
    if not folds:
        raise ValueError("No rows can be held out: they need a later time than others, and a new group.")
    return folds[::-1]


def is_count(cv: Any) -> bool:
    return cv is None or isinstance(cv, numbers.Integral)


def sample(rows: np.ndarray, labels: np.ndarray, size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """About `size` of the rows, sparing rare classes, and weights that restore the classes' shares."""
    if len(rows) <= size:
        return rows, np.ones(len(rows))
    sizes = np.bincount(labels[rows])
    shares = sizes * (size / len(rows))
    quotas = np.ceil(np.maximum(shares, np.minimum(sizes, size / (4 * len(sizes))))).astype(int)
    shuffled = np.random.default_rng(seed).permutation(rows)
    by_class = np.split(shuffled[np.argsort(labels[shuffled], kind="stable")], sizes.cumsum()[:-1])
    chosen = np.sort(np.concatenate([own[:quota] for own, quota in zip(by_class, quotas, strict=True)]))
    return chosen, shares[labels[chosen]] / quotas[labels[chosen]]


def weight_of_one_row(weights: np.ndarray) -> float:
    """Weights count copies of rows, unless all lie on one side of 1, as shares and survey weights do."""
    return float(np.clip(1.0, weights[weights > 0].min(), weights.max()))


def _stratified(count: int, data: Arrays, seed: int, groups: Any) -> list[Fold]:
    """At most `count` folds, and so few that each holds out two classes and can be scored."""
    rows = data.weights.nonzero()[0]
    labels = data.labels[rows]
    sizes = np.bincount(labels)
    runner_up = np.argsort(-sizes, kind="stable")[1]
    if sizes[runner_up] < 2:
        raise ValueError(
            f"Class {data.classes.tolist()[runner_up]!r} has only one row, which cannot be both trained on "
            "and held out. Cross-validation and probabilities need two classes of two or more rows."
        )
    count = min(count, int(sizes[runner_up]))
    if groups is None:
        places = _deal_rows(count, labels, sizes, seed)
    else:
        places = _deal_groups(count, labels, sizes, seed, np.asarray(groups)[rows])
        if len(held := np.unique(labels[places != _NEVER])) < 2:
            raise ValueError(
                f"Class {np.delete(data.classes, held).tolist()[0]!r} has too few groups to be both trained "
                "on and held out. Cross-validation needs two classes with two or more groups."
            )
    return [Fold(rows[places != fold], rows[places == fold]) for fold in range(count)]


def _deal_rows(count: int, labels: np.ndarray, sizes: np.ndarray, seed: int) -> np.ndarray:
    """The fold that holds each row out: scikit-learn's choice where a class fills every fold."""
    places = np.full(len(labels), _NEVER)
    common = (sizes >= count)[labels].nonzero()[0]
    splitter = sklearn.model_selection.StratifiedKFold(count, shuffle=True, random_state=seed)
    for fold, (_, test) in enumerate(splitter.split(common, labels[common])):
        places[common[test]] = fold
    rare = ((sizes > 1) & (sizes < count))[labels].nonzero()[0]
    places[rare[np.argsort(labels[rare], kind="stable")]] = np.arange(len(rare)) % count
    return places


def _deal_groups(
    count: int, labels: np.ndarray, sizes: np.ndarray, seed: int, groups: np.ndarray
) -> np.ndarray:
    """Groups go round the folds, by their rarest class and then by size.

    scikit-learn's `StratifiedGroupKFold` loops over the groups in Python, and here each row may be one.
    """
    _, groups, lengths = np.unique(groups, return_inverse=True, return_counts=True)
    if len(lengths) < 2:
        raise ValueError("groups names only one group, which cannot be both trained on and held out.")
    rarest = np.full(len(lengths), len(sizes))
    np.minimum.at(rarest, groups, sizes.argsort().argsort()[labels])
    order = np.lexsort((np.random.default_rng(seed).random(len(lengths)), -lengths, rarest))
    places = (order.argsort() % count)[groups]
    spread = np.bincount(labels * count + places, minlength=len(sizes) * count).reshape(-1, count)
    confined = (spread.max(axis=1) == sizes)[labels]  # a class that lies in one fold cannot be held out
    return np.where(np.isin(groups, groups[confined]), _NEVER, places)
