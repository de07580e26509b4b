"""One certified two-class SVM for each of many labels."""

import warnings
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.base import MultiOutputMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metaestimators import available_if

from hingeline.errors import ConstantModelWarning
from hingeline.estimators.base import LinearClassifier, lazy_on_dask
from hingeline.estimators.certified import objective_of, settings_of
from hingeline.estimators.label_sets import in_kind, read_labels, true_labels
from hingeline.estimators.label_tuning import PanelTask, Tuned
from hingeline.estimators.parameters import (
    NOT_NEGATIVE,
    POSITIVE,
    SolverParameters,
)
from hingeline.estimators.scoring import linear_scores, map_scores
from hingeline.estimators.validation import check_features, check_weights, class_factors, is_dask
from hingeline.label_training import each_panel, with_starts
from hingeline.problem.multipliers import Entries, SparseMultipliers
from hingeline.solvers.labels.label import Label, RowWeights
from hingeline.solvers.labels.tally import LabelProgress
from hingeline.solvers.report import Report
from hingeline.training import WarmStart


@dataclass(eq=False, repr=False)
class MultiLabelSVM(SolverParameters, MultiOutputMixin, LinearClassifier):
    """A linear support vector machine for each label, with one certificate for all of them.

    Each label's problem is that of ``LinearSVM`` on the rows with it against the rows without.
    docs/multilabel.md is the guide.

    Parameters
    ----------
    C, loss, delta, penalty, l1_ratio, max_norm, fit_intercept, standardize
        As in ``LinearSVM``, except that C is finite and the squared hinge is the default.
    class_weight : dict or "balanced", default=None
        Of the two sides of every label: key 1 for the rows that have it, and key 0 for the others.
    probability : bool, default=False
        Add ``predict_proba``, calibrated for each label on out-of-fold scores.
    prune : float, default=0.0
        Drop the weights smaller than this after convergence. ``gap_`` then says what that cost.
    threshold : {"zero", "f1"}, default="zero"
        Predict the labels with a positive score, or tune each one's threshold for F1 on out-of-fold scores.
    tol, max_iter, max_time, solver, warm_start, n_jobs, random_state, verbose
        As in ``LinearSVM``. ``tol`` and ``max_iter`` hold for each label, and ``max_time`` for the whole fit.

    Attributes
    ----------
    coef_ : ndarray or scipy.sparse.csc_array
        Labels by features; sparse where that is smaller.
    intercept_, threshold_ : ndarray
        A label is predicted where its score is above its threshold.
    classes_ : ndarray
        The labels, sorted; for a matrix Y, its column numbers.
    objective_, gap_
        Of the summed problem, for the weights returned.
    converged_ : bool
        Whether the gap was within ``tol`` before pruning.
    report_, n_iter_, n_features_in_, feature_names_in_
        As in ``LinearSVM``. ``n_iter_`` is the most that any label took.
    temperature_ : ndarray or None
        With ``probability=True``, what each label's score is divided by before the sigmoid.
    """

    C: float = 1.0
    _: KW_ONLY
    loss: str = "squared_hinge"
    prune: float = 0.0
    threshold: str = "zero"

    _parameter_constraints: ClassVar[dict] = SolverParameters._parameter_constraints | {
        "C": [POSITIVE],
        "prune": [NOT_NEGATIVE],
        "threshold": [StrOptions({"zero", "f1"})],
    }
    _resume_state = ("_kind",)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to y, a 0/1 matrix of rows by labels, dense or sparse, or a list of labels for each row."""
        self._validate_params()
        objective, settings = objective_of(self), settings_of(self)
        with self._unchanged_on_failure():
            X = check_features(self, X.compute() if is_dask(X) else X, reset=True)
            weights = check_weights(X, sample_weight)
            Y, names, kind = read_labels(y, X.shape[0])
            labels = self._labels(Y, names, weights, X.shape[1])
            tally, results = LabelProgress(objective, weights, settings, labels), {}

            def deliver(numbers: np.ndarray, found: list[Tuned]) -> None:
                tally.add(numbers, [tuned.fit for tuned in found])
                for k, tuned in zip(numbers.tolist(), found, strict=True):
                    results[k] = tuned._replace(fit=tuned.fit._replace(scale=None))

            task = PanelTask(
                self.prune, self.threshold == "f1", bool(self.probability), bool(self.warm_start)
            )
            each_panel(objective, X, weights, settings, labels, task, deliver, on_cluster=True)
            self.classes_, self._kind = names, kind
            found = [results[k] for k in range(len(labels))]
            self._adopt(found, tally.report(), len(weights))
        self._warn(found)
        return self

    @lazy_on_dask
    def decision_function(self, X: Any) -> np.ndarray:
        """The scores ``W x + b``, rows by labels. With many of both, prefer ``top_k`` or ``predict``."""
        return linear_scores(self._checked(X), self.coef_, self.intercept_)

    def predict(self, X: Any) -> Any:
        """The labels whose scores are above their thresholds, in the kind of Y that ``fit`` was given."""
        return self._indicators(X) if is_dask(X) else in_kind(self.label_matrix(X), self.classes_, self._kind)

    @available_if(lambda self: self.probability)
    @lazy_on_dask
    def predict_proba(self, X: Any) -> np.ndarray:
        """Each label's probability, rows by labels."""
        scores = self.decision_function(X)
        if self.temperature_ is None:
            raise NotFittedError("This model was fitted without probability=True. Fit it again.")
        return expit(scores / self.temperature_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The weighted share of rows whose labels are all predicted, with no others, as in scikit-learn."""
        predicted = self.label_matrix(X.compute() if is_dask(X) else X)
        Y, unknown = true_labels(self, y, predicted.shape[0])
        right = (predicted != Y).sum(axis=1) + unknown == 0
        return float(np.average(right, weights=check_weights(predicted, sample_weight)))

    def label_matrix(self, X: Any) -> sparse.csr_array:
        """What ``predict`` says, as a sparse 0/1 matrix of rows by labels."""

        def above(scores: np.ndarray) -> sparse.csr_array:
            rows, labels = np.divmod(np.flatnonzero(scores > self.threshold_), scores.shape[1])
            return sparse.csr_array((np.ones(len(rows), int), (rows, labels)), shape=scores.shape)

        return sparse.vstack(map_scores(above, self._checked(X), self.coef_, self.intercept_, self.n_jobs))

    @lazy_on_dask
    def _indicators(self, X: Any) -> np.ndarray:
        return self.label_matrix(X).toarray()

    def _labels(self, Y: sparse.csc_array, names: np.ndarray, weights: np.ndarray, width: int) -> list[Label]:
        """Each label's rows and class weights, and its warm start if there is one."""
        if not len(names):
            raise ValueError("Y has no labels, so there is nothing to fit.")
        if not weights.any():
            raise ValueError("All sample weights are zero, so there is nothing to fit.")
        if isinstance(self.class_weight, dict) and not set(self.class_weight) <= {0, 1}:
            raise ValueError(
                "class_weight weighs the two sides of every label: 1 for the rows that have it and 0 for the "
                f"others. It cannot name {[key for key in self.class_weight if key not in (0, 1)]}."
            )
        ones = np.ones(2)
        labels = [Label(rows, ones) for rows in np.split(Y.indices, Y.indptr[1:-1])]
        if self.class_weight is not None:
            totals = map(np.array, map(RowWeights(weights).totals, labels))
            factors = (class_factors(self.class_weight, np.arange(2), each) for each in totals)
            labels = [Label(label.rows, each) for label, each in zip(labels, factors, strict=True)]
        if self.warm_start and hasattr(self, "coef_") and self.coef_.shape[1] == width:
            warm = WarmStart(self.classes_, self.coef_, self.intercept_, getattr(self, "_multipliers", None))
            return with_starts(labels, warm, len(weights)) if np.array_equal(names, self.classes_) else labels
        return labels

    def _adopt(self, found: list[Tuned], report: Report, n_rows: int) -> None:
        fits = [tuned.fit for tuned in found]
        self.__dict__.pop("held_out_", None)
        self.coef_ = Entries.stacked([fit.coef for fit in fits], self.n_features_in_)
        self.intercept_ = np.array([fit.intercept for fit in fits])
        self.threshold_ = np.array([tuned.threshold for tuned in found])
        self.temperature_ = np.array([tuned.temperature for tuned in found]) if self.probability else None
        lines = [fit.multipliers for fit in fits if fit.multipliers is not None]
        self._multipliers = SparseMultipliers(lines, n_rows) if self.warm_start else None
        if cost := sum(tuned.pruning_cost for tuned in found):
            primal = max(report.primal + cost, report.dual)
            last = replace(report.history[-1], primal=primal, gap=1 - report.dual / primal)
            report = replace(report, primal=primal, history=(*report.history, last))
        self.objective_, self.gap_, self.n_iter_ = report.primal, report.gap, report.iterations
        self.converged_, self.report_ = report.status == "converged", report

    def _warn(self, found: list[Tuned]) -> None:
        if not self.converged_:
            warnings.warn(self.report_.shortfall(self), ConvergenceWarning, stacklevel=3)
        elif not all(tuned.folds_converged for tuned in found):
            message = "Some fits on folds stopped early, so thresholds and probabilities may be poorly tuned."
            warnings.warn(f"{message} Raise max_time or max_iter.", ConvergenceWarning, stacklevel=3)
        solved = [tuned.fit for tuned in found if tuned.fit.primal and tuned.fit.status == "converged"]
        constant = sum(not len(fit.coef.values) for fit in solved)
        if constant and self.loss == "hinge" and not self.prune and self.penalty == "l2":
            warnings.warn(
                f"For {constant:,} of {len(found):,} labels the best model is a constant, which ignores X. "
                'The hinge does that on rare, overlapping labels: try loss="squared_hinge" or class_weight.',
                ConstantModelWarning,
                stacklevel=3,
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label, tags.classifier_tags.multi_class = True, False
        tags.target_tags.single_output, tags.target_tags.two_d_labels = False, True
        return tags
