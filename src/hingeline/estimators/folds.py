"""Cross-validation folds whose training parts hold every class."""

import numbers
from typing import Any, NamedTuple

import numpy as np
import sklearn

DEFAULT_FOLDS = 5


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def make_folds(
    cv: Any, X: Any, labels: np.ndarray, weights: np.ndarray, classes: np.ndarray, groups: Any = None
) -> list[Fold]:
    """Row numbers for `cv`: a count, a splitter or a list of splits. Rows of no weight are left out.

    `labels` index `classes`. A count gives stratified folds, which keep `groups` together.
    """
    if groups is not None and len(groups) != len(labels):
        raise ValueError(f"groups has {len(groups)} values, but there are {len(labels)} rows.")
    if cv is None or isinstance(cv, numbers.Integral):
        folds = _stratified(int(cv or DEFAULT_FOLDS), labels, weights.nonzero()[0], classes, groups)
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


def weight_of_one_row(weights: np.ndarray) -> float:
    """Weights count copies of rows, unless all lie on one side of 1, as shares and survey weights do."""
    return float(np.clip(1.0, weights[weights > 0].min(), weights.max()))


def _stratified(
    count: int, labels: np.ndarray, rows: np.ndarray, classes: np.ndarray, groups: Any
) -> list[Fold]:
    """At most `count` folds, and so few that each holds out two classes and can be scored."""
    labels = labels[rows]
    sizes = np.bincount(labels)
    runner_up = np.argsort(-sizes, kind="stable")[1]
    if sizes[runner_up] < 2:
        raise ValueError(
            f"Class {classes.tolist()[runner_up]!r} has only one row, which cannot be both trained on and "
            "held out. Cross-validation and probabilities need two classes of two or more rows."
        )
    count = min(count, int(sizes[runner_up]))
    if groups is None:
        places = _deal_rows(count, labels, sizes)
    else:
        places = _deal_groups(count, labels, np.asarray(groups)[rows])
    return [Fold(rows[places != fold], rows[places == fold]) for fold in range(count)]


def _deal_rows(count: int, labels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The fold that holds each row out: scikit-learn's choice where a class fills every fold; -1 for none."""
    places = np.full(len(labels), -1)
    common = (sizes >= count)[labels].nonzero()[0]
    for fold, (_, test) in enumerate(
        sklearn.model_selection.StratifiedKFold(count).split(common, labels[common])
    ):
        places[common[test]] = fold
    rare = ((sizes > 1) & (sizes < count))[labels].nonzero()[0]
    places[rare[np.argsort(labels[rare], kind="stable")]] = np.arange(len(rare)) % count
    return places


def _deal_groups(count: int, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    places, n_groups = np.empty(len(labels), np.intp), len(np.unique(groups))
    if n_groups < 2:
        raise ValueError("groups names only one group, which cannot be both trained on and held out.")
    for fold, (_, test) in enumerate(
        sklearn.model_selection.StratifiedGroupKFold(min(count, n_groups)).split(labels, labels, groups)
    ):
        places[test] = fold
    return places
