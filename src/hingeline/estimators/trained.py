"""From a training set to a fitted model, with what there is to say about the data."""

import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hingeline.estimators.choosing import Choices, Related, fit_chosen
from hingeline.estimators.explanation import column_statistics
from hingeline.estimators.folds import sample
from hingeline.estimators.label_choosing import fit_labels
from hingeline.estimators.leaks import copies, giveaways
from hingeline.io.training_set import Encoded, TrainingSet

if TYPE_CHECKING:
    from hingeline.tables.encoder import Encoder

_SAMPLED_ROWS = 5000  # enough to describe the columns
_MOST_RAMP_WORK = 200_000_000  # rows times ramps times rival classes
_NARROW = 100  # a wider matrix counts as one free-form column


class Trained(NamedTuple):
    estimator: Any
    encoder: "Encoder | None"  # None for a matrix
    summary: dict[str, Any]


def train(training: TrainingSet, estimator: Any, choices: Choices) -> Trained:
    """Read all rows into memory and fit a copy of the estimator."""
    choices.check(2 if training.is_multilabel else len(training.labels.names))  # each label has two sides
    if (encoder := getattr(training, "encoder", None)) is None and choices.ramps is True:
        raise ValueError("--ramps is for the columns of a table, and this data is read as a matrix.")
    rows = training.whole()
    related = Related(training.groups, training.times)
    if choices.cv != 0 and related.groups is None and related.times is None:
        related = related._replace(copies=copies(rows.X, *_columns(rows.X.shape[1], encoder)))
    if training.is_multilabel:
        if encoder and choices.ramps is True:
            encoder = encoder.with_ramps(rows.X, rows.weights)
            rows = rows._replace(X=encoder.add_ramps(rows.X))
        estimator = fit_labels(estimator, rows, training.labels.values, related, choices)
        return Trained(
            estimator, encoder, counts(training) | {"labels_per_row": rows.y.nnz / rows.y.shape[0]}
        )
    labels = np.searchsorted(training.labels.values, rows.y)
    summary = counts(training) | {"giveaways": _giveaways(rows.X, labels, encoder, related)}
    ramped = _ramped(encoder, rows, choices, len(training.labels.names))
    add_ramps = ramped.add_ramps if ramped and ramped is not encoder else None
    if add_ramps and choices.ramps != "auto":
        rows, add_ramps = Encoded(add_ramps(rows.X), rows.y, rows.weights), None
    estimator, X = fit_chosen(estimator, rows, related, choices, add_ramps)
    summary["training_accuracy"] = float(np.mean(estimator.predict(X) == rows.y))
    summary["baseline"] = float(np.bincount(labels).max() / len(labels))
    if ramped and X.shape[1] == ramped.n_features:
        encoder = ramped
    if encoder and hasattr(estimator, "coef_"):
        some, weights = sample(np.arange(len(labels)), labels, _SAMPLED_ROWS, seed=0)
        weights = weights if rows.weights is None else weights * rows.weights[some]
        summary |= column_statistics(X[some], estimator.coef_, encoder.owners, weights)
    return Trained(estimator, encoder, summary)


def counts(training: TrainingSet) -> dict[str, Any]:
    return {
        "rows": sum(training.rows.values()),
        "skipped_rows": training.skipped,
        "weightless_rows": training.weightless,
        "filled": dict(training.filled),
    }


def _ramped(encoder: "Encoder | None", rows: Encoded, choices: Choices, n_classes: int) -> "Encoder | None":
    """The encoder with ramps, unless they are not wanted or too dear to try."""
    if encoder is None or not choices.ramps:
        return encoder
    ramped = encoder.with_ramps(rows.X, rows.weights)
    work = len(rows.y) * (ramped.n_features - encoder.n_features) * (n_classes - 1)
    return encoder if choices.ramps == "auto" and work > _MOST_RAMP_WORK else ramped


def _columns(width: int, encoder: "Encoder | None") -> tuple[np.ndarray, np.ndarray]:
    """Each feature's column, and which columns are free-form."""
    if encoder:
        return encoder.owners, np.array([column.kind in ("text", "embedding") for column in encoder.columns])
    return (np.arange(width), np.zeros(width)) if width <= _NARROW else (np.zeros(width, int), np.ones(1))


def _giveaways(X: Any, labels: np.ndarray, encoder: "Encoder | None", related: Related) -> list[str]:
    if encoder is None or len(encoder.columns) < 2:
        return []
    together = related.copies if related.groups is None else related.groups
    rows = np.arange(len(labels)) if together is None else np.unique(together, return_index=True)[1]
    rows = np.random.default_rng(0).permutation(sample(rows, labels, _SAMPLED_ROWS, seed=0)[0])
    names = [encoder.columns[index].name for index in giveaways(X[rows], labels[rows], encoder.owners)]
    for name in names[:5]:
        warnings.warn(
            f"Column {name!r} alone gives the label. If it will not be known when you predict, "
            "leave it out with --drop.",
            stacklevel=1,
        )
    return names
