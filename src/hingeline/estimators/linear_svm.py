"""The exact linear SVM as a scikit-learn classifier."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

from hingeline.estimators.certified import CertifiedClassifier, objective_of, settings_of
from hingeline.estimators.cross_validation import CrossValidation
from hingeline.estimators.folds import make_folds
from hingeline.estimators.parameters import (
    MULTI_CLASS,
    POSITIVE_OR_INFINITE,
    SolverParameters,
)
from hingeline.estimators.validation import (
    check_features,
    check_labels,
    check_weights,
    is_dask,
    weighted_labels,
)
from hingeline.label_training import fit_arrays
from hingeline.training import Arrays, fit


@dataclass(eq=False, repr=False)
class LinearSVM(CertifiedClassifier):
    """A linear support vector machine, solved to a certified duality gap.

    Minimises ``C * sum_i u_i * L_i + R(W)``, where ``u_i`` is the row's sample weight times its class weight.
    The intercept is never penalised. docs/maths.md gives the formulas.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the loss. ``float("inf")`` asks for the hard margin.
    loss : {"hinge", "squared_hinge"}, default="hinge"
    multi_class : {"weston_watkins", "crammer_singer", "ovr"}, default="weston_watkins"
        The loss for three or more classes: the sum over the rival classes, the worst rival, or one-vs-rest.
    delta : float, default=1.0
        The margin that scores should keep.
    penalty : {"l2", "l1", "elasticnet"}, default="l2"
    l1_ratio : float, default=0.5
        L1's share of the elastic net.
    max_norm : float, default=None
        A bound on the Euclidean norm of each row of W.
    fit_intercept : bool, default=True
    standardize : bool, default=False
        Solve on columns of mean 0 and variance 1. ``coef_`` and ``intercept_`` come back in X's own units.
    class_weight : dict or "balanced", default=None
    probability : bool, default=False
        Add ``predict_proba``, calibrated on out-of-fold scores.
    tol : float, default=1e-4
        The relative duality gap at which to stop.
    max_iter : int, default=None
        A solver's steps, or rounds of sweeps. ``None`` is a bound that suits the solver.
    max_time : float, default=None
        In seconds.
    solver : {"auto", "newton", "coordinate"}, default="auto"
    warm_start : bool, default=False
        Start from the previous fit, where the features and classes are the same.
    n_jobs : int, default=None
        Threads. ``None`` uses the cores available, within any threadpoolctl or joblib limit.
    random_state : int, RandomState or None, default=0
        Seeds the order of the coordinate sweeps.
    verbose : bool, default=False
        Print the gap to standard error as it closes.

    Attributes
    ----------
    coef_, intercept_, classes_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn.
    objective_, gap_, converged_
        The objective of the returned model, ``(objective_ - lower bound) / objective_``, and ``gap_ <= tol``.
    report_ : Report
        The status, solver, primal and dual value, seconds, and history of the gap.
    support_, dual_coef_
        The rows with a non-zero multiplier, and their signed multipliers.
    margin_ : float
        The width of the narrowest margin.
    scale_ : ndarray or None
        What ``standardize`` divided each column by.
    temperature_ : float or None
        With ``probability=True``, what scores are divided by before the softmax.
    """

    C: float = 1.0
    _: KW_ONLY
    multi_class: str = "weston_watkins"

    _parameter_constraints: ClassVar[dict] = SolverParameters._parameter_constraints | {
        "C": [POSITIVE_OR_INFINITE],
        "multi_class": [MULTI_CLASS],
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X, an array, sparse matrix, data frame or Dask collection. X is never modified."""
        self._validate_params()
        objective, settings, calibration = objective_of(self), settings_of(self), None
        with self._unchanged_on_failure():
            self.temperature_ = None
            if is_dask(X):
                from hingeline.estimators.dask_blocks import collection_data  # Dask is an extra

                solution = fit(objective, collection_data(self, X, y, sample_weight), settings, self.warm())
            else:
                X = check_features(self, X, reset=True)
                y, weights = check_labels(self, X, y), check_weights(X, sample_weight)
                classes, labels, weights = weighted_labels(y, weights, self.class_weight)
                data = Arrays(X, labels, weights, classes)
                if self.probability:
                    calibration = CrossValidation(data, make_folds(None, data, settings.seed), settings)
                    self.temperature_ = calibration.temperature_at(objective)
                solution = fit_arrays(objective, data, settings, self.warm())
        self.adopt(solution)
        if calibration:
            calibration.warn_of_shortfalls(self.report_)
        return self
