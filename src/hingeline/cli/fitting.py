"""Fit the estimator that `train`'s options describe, and measure it."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import hingeline
from hingeline.cli.summary import chosen_c
from hingeline.cli.terminal import note, working
from hingeline.errors import NotSeparableError
from hingeline.estimators.linear_svm import LinearSVM
from hingeline.estimators.validation import check_weights, weighted_labels
from hingeline.io.labels import Labels
from hingeline.io.names import PLAIN_NUMBER, Matcher, listing
from hingeline.io.training_set import Encoded, TrainingSet
from hingeline.metrics import Scorecard

FOLDS = 5
# Up to this many stored values times score columns, a fit takes about a second or less.
CHEAP_WORK = 5_000_000


def parameters(given: dict[str, Any], labels: Labels) -> dict[str, Any]:
    """The estimator's parameters, but for C, among the command's options."""
    chosen = {name: given.get(name) for name in inspect.signature(LinearSVM).parameters}
    chosen["class_weight"] = _class_weight(given["class_weight"], labels)
    return {name: value for name, value in chosen.items() if value is not None}


def fit(rows: Encoded, labels: Labels, parameters: dict[str, Any], C: str, folds: int | None) -> Any:
    if C == "auto":
        return _tuned(rows, labels, parameters, folds or FOLDS)
    estimator = LinearSVM(float(C), **{"verbose": not _is_cheap(rows, labels), **parameters})
    with plain_refusal(), working("Fitting"):
        estimator.fit(*rows)
    return estimator.set_params(verbose=False)


def model(training: TrainingSet, estimator: Any) -> Any:
    """The model to save: a table's estimator goes with its encoder."""
    vars(estimator).update(training.attributes())
    table = vars(training)
    if "encoder" not in table:
        return estimator
    return hingeline.TableSVM.of(estimator, table["encoder"], table["target"], vars(table["options"]))


@contextmanager
def plain_refusal() -> Iterator[None]:
    """Word the lack of a hard margin for the command's users."""
    try:
        yield
    except NotSeparableError as error:
        numbers = ", ".join(str(row + 1) for row in error.rows[:20]) + ", ..." * (len(error.rows) > 20)
        raise ValueError(
            "The classes are not linearly separable, so there is no hard margin. Use a finite -C. "
            f"Counting rows with a label from 1, these cannot be separated even on their own: {numbers}."
        ) from None


def quality(estimator: Any, rows: Encoded, labels: Labels, folds: int | None) -> dict[str, Any]:
    """Unweighted scores on the training rows and, if that is cheap or asked for, on held-out folds."""
    true = np.searchsorted(labels.values, rows.y)
    held_out = None
    if folds or (folds is None and _is_cheap(rows, labels)):
        held_out = _cross_validated(estimator, rows, folds or FOLDS)
    return {
        "training_accuracy": float(np.mean(estimator.predict(rows.X) == rows.y)),
        "baseline": float(np.bincount(true).max() / len(true)),
        "cross_validation": held_out,
    }


def _tuned(rows: Encoded, labels: Labels, parameters: dict[str, Any], folds: int) -> Any:
    """Two classes are ranked by AUC: on an imbalanced table, accuracy barely tells good models from bad."""
    scoring = "roc_auc" if len(labels.names) == 2 else "accuracy"
    searches = []
    for loss in [parameters["loss"]] if "loss" in parameters else ["hinge", "squared_hinge"]:
        search = hingeline.LinearSVMCV(cv=folds, scoring=scoring, **{**parameters, "loss": loss})
        with working(f"Choosing C for the {loss} loss"):
            search.fit(*rows)
        searches.append(search.set_params(verbose=False))
        note(f"The best is C = {search.C_:.4g}, with a cross-validated {scoring} of {_merit(search):.4f}.")
    return max(searches, key=_merit)


def _merit(search: Any) -> float:
    return float(np.nanmean(search.scores_[:, search.Cs_ == search.C_]))


def _cross_validated(estimator: Any, rows: Encoded, count: int) -> dict[str, Any] | None:
    from hingeline.estimators.certified import objective_of, settings_of
    from hingeline.estimators.cross_validation import CrossValidation
    from hingeline.estimators.folds import make_folds
    from hingeline.training import Arrays

    row_weights = check_weights(rows.X, rows.weights)
    classes, true, weights = weighted_labels(rows.y, row_weights, estimator.class_weight)
    try:
        folds = make_folds(count, data := Arrays(rows.X, true, weights, classes), estimator.random_state)
    except ValueError as error:
        note(f"No cross-validation. {error}")
        return None
    search = CrossValidation(data, folds, settings_of(estimator))
    with working("Cross-validating"):
        paths = search.run([objective_of(estimator, C=chosen_c(estimator))], lambda held: held.scores)
    search.warn_of_shortfalls(estimator.report_)
    scorecard = Scorecard(classes.tolist())
    for fold, (scores,) in zip(folds, paths, strict=True):
        scorecard.add(true[fold.test], scores)
    result = scorecard.result()
    return {"folds": len(folds)} | {name: result[name] for name in ("accuracy", "balanced_accuracy", "auc")}


def _is_cheap(rows: Encoded, labels: Labels) -> bool:
    return bool(rows.X.size * (len(labels.names) - 1) <= CHEAP_WORK)


def _class_weight(texts: list[str] | None, labels: Labels) -> Any:
    if not texts or texts == ["balanced"]:
        return "balanced" if texts else None
    weights, classes = {}, Matcher(labels.names)
    for text in texts:
        name, _, weight = text.rpartition("=")
        if classes.index(name) < 0 or not PLAIN_NUMBER.fullmatch(weight) or float(weight) <= 0:
            raise ValueError(
                f"--class-weight takes 'balanced' alone, or LABEL=WEIGHT with WEIGHT > 0, not {text!r}. "
                f"The labels are {listing(labels.names)}."
            )
        weights[labels.values[classes.index(name)].item()] = float(weight)
    return weights
