"""What LinearSVM and LinearSVMCV share: from parameters to a problem, and from its solution to attributes."""

import numbers
import warnings
from typing import Any, ClassVar

import numpy as np
from scipy.spatial.distance import pdist, squareform
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from hingeline.errors import ConstantModelWarning
from hingeline.estimators.base import dense_coef, lazy_on_dask
from hingeline.estimators.calibration import CalibratedClassifier
from hingeline.estimators.parameters import SolverParameters
from hingeline.jit import clock
from hingeline.problem.multipliers import Multipliers
from hingeline.training import Objective, Settings, Solution, Tuning, WarmStart

_IMMUTABLE = {type(None), bool, int, float, str, np.float64}


class CertifiedClassifier(SolverParameters, CalibratedClassifier):
    tuning = Tuning()  # no parameter: tests and ablations assign their own
    _last_valid: ClassVar[tuple[Any, ...]] = ()
    multi_class: str

    def _validate_params(self) -> None:
        """scikit-learn's check takes a quarter of a small fit's time, so it need not see the same again."""
        values = [getattr(self, name) for name in self._parameter_constraints]
        kinds = (*map(type, values),)
        key = (type(self), *kinds, *values) if _IMMUTABLE.issuperset(kinds) else ()
        if not key or key != CertifiedClassifier._last_valid:
            super()._validate_params()
            CertifiedClassifier._last_valid = key

    @property
    def support_(self) -> Any:
        """The numbers of the training rows that have a non-zero multiplier."""
        return self._training_multipliers().support

    @property
    def dual_coef_(self) -> Any:
        """Signed multipliers, one column for each row in ``support_``."""
        return self._training_multipliers().signed

    @property
    def margin_(self) -> float:
        """The width ``2 delta / ||w||``; with more classes, that of the narrowest margin."""
        check_is_fitted(self)
        weights = self._weights()
        joint = len(weights) > 1 and self.multi_class != "ovr"
        longest = float((pdist(weights) if joint else np.linalg.norm(weights, axis=1)).max())
        return 2 * self.delta / longest if longest else np.inf

    @lazy_on_dask
    def distance(self, X: Any) -> np.ndarray:
        """Two classes: the signed distance to the boundary. More: the distance to the nearest boundary."""
        scores, weights = self.decision_function(X), self._weights()
        if scores.ndim == 1:
            return _per_length(scores, np.linalg.norm(weights))
        winners = scores.argmax(axis=1)
        leads = scores.max(axis=1, keepdims=True) - scores
        distances = _per_length(leads, squareform(pdist(weights))[winners])
        distances[np.arange(len(scores)), winners] = np.inf
        return distances.min(axis=1)

    def _weights(self) -> np.ndarray:
        """``coef_`` in the units of the problem that was solved."""
        return dense_coef(self) if self.scale_ is None else dense_coef(self) * self.scale_

    def _training_multipliers(self) -> Multipliers:
        check_is_fitted(self)
        if (multipliers := getattr(self, "_multipliers", None)) is None:
            raise AttributeError("support_ and dual_coef_ describe training rows, which a saved model omits.")
        return multipliers

    def check_parameters(self) -> None:
        """For callers that fit through `hingeline.training`, and then ``adopt`` the solution."""
        self._validate_params()

    def warm(self) -> WarmStart | None:
        """The previous fit, if ``warm_start`` asks for it."""
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        return WarmStart(
            self.classes_, dense_coef(self), self.intercept_, getattr(self, "_multipliers", None)
        )

    def adopt(self, solution: Solution) -> None:
        """Set the fitted attributes, and warn if the gap is open."""
        for stale in ("held_out_", "threshold_"):  # of an earlier fit by `TableSVM` or the command
            self.__dict__.pop(stale, None)
        self.classes_, self.coef_, self.intercept_, self.scale_, report, self._multipliers = solution
        self.n_features_in_ = solution.coef.shape[1]
        self.objective_, self.gap_, self.n_iter_ = report.primal, report.gap, report.iterations
        self.converged_, self.report_ = report.status == "converged", report
        if not self.converged_:
            warnings.warn(report.shortfall(self), ConvergenceWarning, stacklevel=3)
        elif getattr(self, "loss_", self.loss) == "hinge" and _all_zero(self.coef_):
            warnings.warn(ConstantModelWarning.advising(self.class_weight), stacklevel=3)


def objective_of(estimator: Any, **changes: Any) -> Objective:
    """From the estimator's parameters of the same names. One that it lacks keeps its default."""
    given = {name: getattr(estimator, name, default) for name, default in vars(Objective()).items()}
    return Objective(**given | changes)


def settings_of(estimator: Any) -> Settings:
    """From the estimator's parameters. ``max_time`` counts from this call."""
    given = {name: getattr(estimator, name) for name in ("tol", "max_iter", "max_time", "solver", "n_jobs")}
    seed, verbose = seed_of(estimator.random_state), bool(estimator.verbose)
    tuning = getattr(estimator, "tuning", CertifiedClassifier.tuning)
    return Settings(**given, seed=seed, verbose=verbose, began=clock(), tuning=tuning)


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, numbers.Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def _all_zero(coef: Any) -> bool:
    return not (coef.any() if isinstance(coef, np.ndarray) else coef.count_nonzero())


def _per_length(scores: np.ndarray, lengths: np.ndarray | np.floating) -> np.ndarray:
    """Where there is no boundary at all, a point is infinitely far from it unless its scores tie."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(scores == 0, 0.0, scores / lengths)
