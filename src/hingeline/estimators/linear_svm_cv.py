"""LinearSVM with C chosen by cross-validation."""

import numbers
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils._param_validation import Interval, StrOptions

from hingeline.estimators.calibration import fit_temperature
from hingeline.estimators.certified import CertifiedClassifier, objective_of, settings_of
from hingeline.estimators.cross_validation import CrossValidation, HeldOut
from hingeline.estimators.folds import make_folds
from hingeline.estimators.grid import default_grid
from hingeline.estimators.linear_svm import LinearSVM
from hingeline.estimators.validation import check_features, check_labels, check_weights, weighted_labels
from hingeline.metrics import predicted
from hingeline.training import Arrays, session

_TIE = 1e-12  # mean scores this close differ by rounding only


class _Verdict(NamedTuple):
    score: float
    held_out_scores: np.ndarray | None  # kept for probabilities


class LinearSVMCV(CertifiedClassifier):
    """A `LinearSVM` whose ``C`` is chosen by cross-validation, then refitted on all rows.

    Each fold follows a warm-started path over ``Cs``, and folds run on parallel threads. See docs/tuning.md.

    Parameters
    ----------
    Cs : int or list of float, default=10
        The values of ``C`` to try, or how many to take from a range that suits the data.
    cv : int, splitter or list of splits, default=5
        A count gives stratified folds, and fewer of them if the classes are too small.
    scoring : str or callable, default=None
        A scikit-learn scorer. ``None`` is accuracy.
    max_time : float, default=None
        In seconds, for all fits together.
    **others
        As in `LinearSVM`.

    Attributes
    ----------
    C_ : float
        The smallest value with the best mean score.
    Cs_ : ndarray
        The values tried, in ascending order.
    scores_ : ndarray of shape (folds, len(Cs_))
    **others
        As in `LinearSVM`, for the final fit.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **CertifiedClassifier._parameter_constraints,
        "Cs": [Interval(numbers.Integral, 1, None, closed="left"), "array-like"],
        "cv": ["cv_object"],
        "scoring": [StrOptions(set(get_scorer_names())), callable, None],
    }

    def __init__(
        self,
        Cs: Any = 10,
        *,
        cv: Any = 5,
        scoring: Any = None,
        loss: str = "hinge",
        multi_class: str = "weston_watkins",
        delta: float = 1.0,
        penalty: str = "l2",
        l1_ratio: float = 0.5,
        max_norm: float | None = None,
        fit_intercept: bool = True,
        standardize: bool = False,
        class_weight: Any = None,
        probability: bool = False,
        tol: float = 1e-4,
        max_iter: int | None = None,
        max_time: float | None = None,
        solver: str = "auto",
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.Cs = Cs
        self.cv = cv
        self.scoring = scoring
        self.loss = loss
        self.multi_class = multi_class
        self.delta = delta
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.max_norm = max_norm
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.class_weight = class_weight
        self.probability = probability
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.solver = solver
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose ``C_`` and fit with it. Rows that share a value of ``groups`` are held out together."""
        self._validate_params()
        settings = settings_of(self)
        with self._unchanged_on_failure(), ExitStack() as stack:
            X = check_features(self, X, reset=True)
            y, row_weights = check_labels(self, X, y), check_weights(X, sample_weight)
            classes, labels, weights = weighted_labels(y, row_weights, self.class_weight)
            folds = make_folds(self.cv, X, labels, weights, classes, groups)
            opened = stack.enter_context(
                session(objective_of(self), Arrays(X, labels, weights, classes), settings)
            )
            counted = isinstance(self.Cs, numbers.Integral)
            self.Cs_ = default_grid(opened.problem, weights, self.Cs) if counted else _ascending(self.Cs)
            search = CrossValidation(self, X, labels, weights, len(classes), folds, settings.began)
            judge = self._judge(search, classes, None if sample_weight is None else row_weights)
            verdicts = search.run(self.Cs_.tolist(), judge, opened.team)
            self.scores_ = np.array([[verdict.score for verdict in path] for path in verdicts], dtype=float)
            best = _best_column(self.scores_)
            self.C_ = float(self.Cs_[best])
            kept = [path[best].held_out_scores for path in verdicts]
            self.temperature_ = search.temperature(kept) if self.probability else None
            solution = opened.fit(objective_of(self, C=self.C_), self.warm())
        self.adopt(solution)
        search.warn_of_shortfalls()
        return self

    def _judge(
        self, search: CrossValidation, classes: np.ndarray, row_weights: np.ndarray | None
    ) -> Callable[[HeldOut], _Verdict]:
        scorer = None if self.scoring in (None, "accuracy") else get_scorer(self.scoring)
        shared = {name: getattr(self, name) for name in CertifiedClassifier._parameter_constraints}

        def judge(held: HeldOut) -> _Verdict:
            labels = search.labels[held.rows]
            weights = None if row_weights is None else row_weights[held.rows]
            scores = held.scores() if scorer is None or self.probability else np.empty(0)
            kept = scores.astype(np.float32) if self.probability else None
            if scorer is None:
                return _Verdict(np.average(predicted(scores) == labels, weights=weights), kept)
            model = LinearSVM(held.C, **shared)
            model.coef_, model.intercept_, model.scale_ = held.coef, held.intercept, held.scale
            model.classes_, model.n_features_in_ = classes, self.n_features_in_
            if self.probability:
                model.temperature_ = fit_temperature(scores, labels, search.weights[held.rows])
            weighted = {} if weights is None else {"sample_weight": weights}
            return _Verdict(scorer(model, held.X, classes[labels], **weighted), kept)

        return judge


def _ascending(Cs: Any) -> np.ndarray:
    values = np.asarray(Cs)
    if values.ndim != 1 or len(values) == 0 or values.dtype.kind not in "fiu" or not (values > 0).all():
        raise ValueError(f"Cs must be a count or a list of positive numbers, not {Cs!r}.")
    return np.unique(values.astype(np.float64))


def _best_column(scores: np.ndarray) -> int:
    """A fold that has no score at any C, such as AUC's on a single class, does not count."""
    scored = scores[~np.isnan(scores).all(axis=1)]
    means = scored.mean(axis=0) if len(scored) else np.array([np.nan])
    if np.isnan(means).all():
        raise ValueError("scoring gave NaN on the folds, so no C can be chosen. Use other folds or scoring.")
    best = np.nanmax(means)
    return int(np.argmax(means >= best - _TIE * abs(best)))
