"""The parameters that the estimators share, with their defaults and limits. `LinearSVM` documents them.

An estimator is a dataclass, which gives it the explicit ``__init__`` that scikit-learn reads.
"""

import numbers
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from hingeline.problem.penalty import PENALTIES

POSITIVE = Interval(numbers.Real, 0, np.inf, closed="neither")
POSITIVE_OR_INFINITE = Interval(numbers.Real, 0, np.inf, closed="right")
NOT_NEGATIVE = Interval(numbers.Real, 0, np.inf, closed="left")
COUNT = Interval(numbers.Integral, 1, None, closed="left")
MULTI_CLASS = StrOptions({"weston_watkins", "crammer_singer", "ovr"})


@dataclass(eq=False, repr=False, kw_only=True)
class ModelParameters:
    """Those of every linear model."""

    loss: str = "hinge"
    delta: float = 1.0
    penalty: str = "l2"
    l1_ratio: float = 0.5
    max_norm: float | None = None
    fit_intercept: bool = True
    class_weight: Any = None
    max_iter: int | None = None
    random_state: Any = 0

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "loss": [StrOptions({"hinge", "squared_hinge"})],
        "delta": [POSITIVE],
        "penalty": [StrOptions(set(PENALTIES))],
        "l1_ratio": [Interval(numbers.Real, 0, 1, closed="both")],
        "max_norm": [POSITIVE_OR_INFINITE, None],
        "fit_intercept": ["boolean"],
        "class_weight": [StrOptions({"balanced"}), dict, None],
        "max_iter": [COUNT, None],
        "random_state": ["random_state"],
    }


@dataclass(eq=False, repr=False, kw_only=True)
class SolverParameters(ModelParameters):
    """Those of a certified fit."""

    standardize: bool = False
    probability: bool = False
    tol: float = 1e-4
    max_time: float | None = None
    solver: str = "auto"
    warm_start: bool = False
    n_jobs: int | None = None
    verbose: bool = False

    _parameter_constraints: ClassVar[dict] = ModelParameters._parameter_constraints | {
        "standardize": ["boolean"],
        "probability": ["boolean"],
        "tol": [Interval(numbers.Real, 0, 1, closed="neither")],
        "max_time": [POSITIVE_OR_INFINITE, None],
        "solver": [StrOptions({"auto", "newton", "coordinate"})],
        "warm_start": ["boolean"],
        "n_jobs": [COUNT, Interval(numbers.Integral, None, -1, closed="right"), None],
        "verbose": ["verbose"],
    }
