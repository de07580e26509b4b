"""A fit that chooses what the user left open, and measures the result. `TableSVM` and the command use it."""

import numbers
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from hingeline.estimators.certified import objective_of, settings_of
from hingeline.estimators.cross_validation import CrossValidation
from hingeline.estimators.folds import DEFAULT_FOLDS, Fold, is_count, make_folds, time_folds
from hingeline.estimators.grid import losses_of
from hingeline.estimators.held_out import held_out
from hingeline.estimators.judging import mean_scores
from hingeline.estimators.linear_svm import LinearSVM
from hingeline.estimators.linear_svm_cv import LinearSVMCV
from hingeline.estimators.search import Search, Trial, winner
from hingeline.estimators.validation import check_weights, weighted_labels
from hingeline.io.training_set import Encoded
from hingeline.label_training import fit_arrays
from hingeline.metrics import THRESHOLD_GOALS
from hingeline.training import Arrays

_SEARCH_TOL = 3e-3  # predictions settle long before the objective does


@dataclass(frozen=True)
class Choices:
    """What is left open, beyond what the estimator's own parameters say."""

    ramps: bool | str = "auto"  # "auto" tries them where C is chosen too
    threshold: float | str | None = None
    cv: int | None = None  # a count of folds, all of which are scored; 0 for none. None is the estimator's
    any_loss: bool = False  # whether a LinearSVM's loss is chosen
    any_C: bool = False  # whether a MultiLabelSVM's C is chosen

    def check(self, n_classes: int) -> None:
        threshold = self.threshold
        if self.ramps not in ("auto", True, False):
            raise ValueError(f'ramps must be "auto", True or False, not {self.ramps!r}.')
        is_number = isinstance(threshold, numbers.Real) and np.isfinite(float(threshold))
        if not (threshold is None or is_number or threshold in THRESHOLD_GOALS):
            raise ValueError(f'threshold must be a score, "f1" or "balanced_accuracy", not {threshold!r}.')
        if threshold is not None and n_classes != 2:
            raise ValueError(f"A threshold divides two classes, and the data has {n_classes:,}.")


class Related(NamedTuple):
    """What keeps rows from being split at random."""

    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    copies: np.ndarray | None = None  # the same number for rows that repeat each other


def fit_chosen(
    estimator: Any, rows: Encoded, related: Related, choices: Choices, add_ramps: Callable[[Any], Any] | None
) -> tuple[Any, Any]:
    """A fitted copy of the estimator, with ``held_out_``; and its X, which is wider if ramps were added."""
    estimator, (X, y, row_weights) = clone(estimator), rows
    if not isinstance(estimator, LinearSVM | LinearSVMCV) or choices.cv == 0:
        return _unchosen(estimator, rows, choices, "That needs cross-validation of a LinearSVM."), X
    estimator.check_parameters()
    is_search = isinstance(estimator, LinearSVMCV)
    classes, labels, weights = weighted_labels(y, check_weights(X, row_weights), estimator.class_weight)
    data, settings = Arrays(X, labels, weights, classes), settings_of(estimator)
    cv = choices.cv or getattr(estimator, "cv", DEFAULT_FOLDS)
    try:
        folds, split = related_folds(cv, data, settings.seed, related)
    except ValueError as error:
        if related.groups is not None or related.times is not None or not is_count(cv):
            raise
        return _unchosen(estimator, rows, choices, str(error)), X
    settings = replace(settings, began=0.0)  # max_time is for each fit
    search = Search(
        objective_of(estimator),
        replace(settings, tol=max(settings.tol, _SEARCH_TOL), verbose=False),
        estimator.Cs if is_search else [estimator.C],
        losses_of("auto" if choices.any_loss else estimator.loss),
        getattr(estimator, "scoring", None),
        add_ramps if is_search else None,
    )
    every_fold = bool(choices.cv) or not is_count(cv) or cv not in (None, DEFAULT_FOLDS)
    plan = search.plan(data, row_weights, folds, every_fold)
    only = Trial(False, replace(search.objective, loss=search.losses[0]), 0.0, np.zeros(1), [])
    trials = search.trials(plan) if is_search or search.n_fits > 1 or not plan.measured else [only]

    # The hinge can win on the folds and be constant on all rows. Then the squared hinge takes over.
    for candidates in (trials, [trial for trial in trials if trial.objective.loss == search.losses[0]]):
        best = winner(candidates)
        chosen = data._replace(X=add_ramps(X)) if add_ramps and best.ramps else data
        validation = CrossValidation(chosen, plan.measured or folds, search.settings, resumes=True)
        measured = [_measured(best, validation)] if plan.measured else candidates
        solution = fit_arrays(best.objective, chosen, settings, validation.last.get(0))
        if solution.coef.any() or best.objective.loss == search.losses[0]:
            break

    estimator.adopt(solution)
    scores = winner(measured).scores
    estimator.temperature_ = validation.temperature(scores) if estimator.probability else None
    figures, threshold = held_out(measured, validation.folds, chosen, choices.threshold)
    estimator.held_out_ = figures | {"split": split}
    if choices.threshold is not None:
        estimator.threshold_ = threshold
    if is_search:
        _record_path(estimator, best, trials)
    else:
        estimator.set_params(loss=best.objective.loss)
    return estimator, chosen.X


def related_folds(cv: Any, data: Arrays, seed: int, related: Related) -> tuple[list[Fold], str]:
    """The folds, and a word for how they were made."""
    if related.times is not None:
        if not is_count(cv):
            raise ValueError("Folds in time need a count of folds, not a splitter.")
        return time_folds(cv or DEFAULT_FOLDS, data, related.times, related.groups), "time"
    if related.groups is not None or not is_count(cv):
        return make_folds(cv, data, seed, related.groups), "groups" if is_count(cv) else "given"
    if related.copies is not None:
        try:
            return make_folds(cv, data, seed, related.copies), "copies"
        except ValueError:
            pass  # so few different rows are categories, which new rows will repeat too
    return make_folds(cv, data, seed), "shuffled"


def _measured(trial: Trial, validation: CrossValidation) -> Trial:
    scores = [scores for (scores,) in validation.run([trial.objective], lambda held: held.scores)]
    return trial._replace(merits=np.zeros(len(scores)), scores=scores)


def _record_path(estimator: LinearSVMCV, best: Trial, trials: list[Trial]) -> None:
    path = [t for t in trials if (t.ramps, t.objective.loss) == (best.ramps, best.objective.loss)]
    path.sort(key=lambda trial: trial.objective.C)
    estimator.C_, estimator.loss_ = best.objective.C, best.objective.loss
    estimator.Cs_ = np.array([trial.objective.C for trial in path])
    estimator.scores_ = np.array([trial.merits for trial in path]).T
    estimator.best_score_ = float(mean_scores(best.merits[:, np.newaxis])[0])


def without_search(estimator: Any, any_loss: bool) -> Any:
    """With no cross-validation, C is 1 and the loss is the squared hinge, unless they are given."""
    if isinstance(estimator, LinearSVMCV):
        given = estimator.get_params()
        shared = {name: given[name] for name in LinearSVM().get_params() if name != "C"}
        C = float(np.min(estimator.Cs)) if np.shape(estimator.Cs) == (1,) else 1.0
        estimator = LinearSVM(C, **shared)
    is_open = any_loss or getattr(estimator, "loss", None) == "auto"
    return estimator.set_params(loss="squared_hinge") if is_open else estimator


def _unchosen(estimator: Any, rows: Encoded, choices: Choices, reason: str) -> Any:
    if isinstance(choices.threshold, str):
        raise ValueError(f"The threshold cannot be tuned. {reason}")
    fitted = without_search(estimator, choices.any_loss).fit(rows.X, rows.y, sample_weight=rows.weights)
    if isinstance(estimator, LinearSVMCV) and choices.cv != 0:
        warnings.warn(f"No cross-validation, so C is {fitted.C:g}. {reason}", stacklevel=1)
    if choices.threshold is not None:
        fitted.threshold_ = float(choices.threshold)
    return fitted
