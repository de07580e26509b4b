"""Each input column's share of a table model's scores."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hingeline.io.training_set import dense


class Explanation(NamedTuple):
    """``base + shares.sum(axis=1)`` is the model's ``decision_function``."""

    shares: np.ndarray  # rows by columns; with more than two classes, rows by columns by classes
    base: Any  # the mean training row's score; with more than two classes, one for each
    columns: list[str]


def base_and_shares(model: Any, X: Any) -> tuple[np.ndarray, Iterator[np.ndarray]]:
    """The mean training row's scores, and how far each column in turn moves those of the encoded rows `X`."""
    encoder, coef = model.encoder_, model.coef_
    means = model.summary_.get("means", np.zeros((len(encoder.columns), 1)))  # format 1 has none
    by_column = zip(column_scores(X, coef, encoder.owners), means, strict=True)
    return model.intercept_ + means.sum(axis=0), (scores - mean for scores, mean in by_column)


def column_scores(X: Any, coef: Any, owners: np.ndarray) -> Iterator[np.ndarray]:
    """What each column in turn adds to the scores, as rows by rows of `coef`. `owners` has each feature's."""
    X = X.tocsc() if sparse.issparse(X) else X
    for features in np.split(np.argsort(owners, kind="stable"), np.bincount(owners).cumsum()[:-1]):
        yield dense(X[:, features] @ coef[:, features].T)


def column_statistics(X: Any, coef: Any, owners: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
    """The mean and the standard deviation of what each column adds, as columns by rows of `coef`."""
    means, spreads = [], []
    for scores in column_scores(X, coef, owners):
        means.append(np.average(scores, axis=0, weights=weights))
        spreads.append(np.sqrt(np.average((scores - means[-1]) ** 2, axis=0, weights=weights)))
    return {"means": np.array(means), "spreads": np.array(spreads)}
