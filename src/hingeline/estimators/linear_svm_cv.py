"""LinearSVM with C and the loss chosen by cross-validation."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import StrOptions

from hingeline.estimators.certified import CertifiedClassifier, objective_of, settings_of
from hingeline.estimators.cross_validation import CrossValidation, HeldOut
from hingeline.estimators.folds import make_folds
from hingeline.estimators.grid import grid_for, losses_of
from hingeline.estimators.judging import first_best, judge_of, mean_scores
from hingeline.estimators.parameters import (
    COUNT,
    MULTI_CLASS,
    SolverParameters,
)
from hingeline.estimators.validation import check_features, check_labels, check_weights, weighted_labels
from hingeline.label_training import fit_arrays
from hingeline.training import Arrays, session


@dataclass(eq=False, repr=False)
class LinearSVMCV(CertifiedClassifier):
    """A `LinearSVM` whose ``C`` and loss are chosen by cross-validation, then refitted on all rows.

    Each fold follows a warm-started path over ``Cs``, and folds run on parallel threads. See docs/tuning.md.

    Parameters
    ----------
    Cs : int or list of float, default=10
        The values of ``C`` to try, or how many to take from a range that suits the data.
    cv : int, splitter or list of splits, default=5
        A count gives stratified folds, shuffled by ``random_state``; fewer if the classes are too small.
    scoring : str or callable, default=None
        A scikit-learn scorer. ``None`` is the mean of accuracy and AUC.
    loss : {"auto", "hinge", "squared_hinge"}, default="auto"
        ``"auto"`` tries both.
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
    loss_ : str
        The loss that was chosen.
    scores_ : ndarray of shape (folds, len(Cs_))
        With that loss.
    best_score_ : float
        The mean score at ``C_``.
    **others
        As in `LinearSVM`, for the final fit.
    """

    Cs: Any = 10
    _: KW_ONLY
    cv: Any = 5
    scoring: Any = None
    loss: str = "auto"
    multi_class: str = "weston_watkins"

    _parameter_constraints: ClassVar[dict] = SolverParameters._parameter_constraints | {
        "Cs": [COUNT, "array-like"],
        "cv": ["cv_object"],
        "scoring": [str, callable, None],
        "loss": [StrOptions({"auto", "hinge", "squared_hinge"})],
        "multi_class": [MULTI_CLASS],
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose ``C_`` and ``loss_``, and fit. Rows with one value of ``groups`` are held out together."""
        self._validate_params()
        settings, losses = settings_of(self), losses_of(self.loss)
        with self._unchanged_on_failure():
            X = check_features(self, X, reset=True)
            y, row_weights = check_labels(self, X, y), check_weights(X, sample_weight)
            classes, labels, weights = weighted_labels(y, row_weights, self.class_weight)
            data = Arrays(X, labels, weights, classes)
            search = CrossValidation(data, make_folds(self.cv, data, settings.seed, groups), settings)
            score = judge_of(self.scoring, data, None if sample_weight is None else row_weights)

            def judge(held: HeldOut) -> tuple[float, np.ndarray | None]:
                return score(held), held.scores.astype(np.float32) if self.probability else None

            with session(objective_of(self, loss=losses[0]), data, settings) as whole:
                grids = {loss: grid_for(self.Cs, whole.problem, weights, loss) for loss in losses}
            path = [objective_of(self, C=C, loss=loss) for loss in losses for C in grids[loss].tolist()]
            verdicts = search.run(path, judge)
            scores = np.array([[merit for merit, _ in fold] for fold in verdicts])
            means = mean_scores(scores)
            solution = fit_arrays(path[best := first_best(means)], data, settings, self.warm())
            if path[best].loss != losses[0] and not solution.coef.any():
                # The hinge won on the folds, but on all rows its optimum is constant.
                best = first_best(means[: len(grids[losses[0]])])
                solution = fit_arrays(path[best], data, settings, self.warm())
            self.C_, self.loss_, self.best_score_ = path[best].C, path[best].loss, float(means[best])
            self.Cs_ = grids[self.loss_]
            self.scores_ = scores[:, [tried.loss == self.loss_ for tried in path]]
            kept = [fold[best][1] for fold in verdicts]
            self.temperature_ = search.temperature(kept) if self.probability else None
        self.adopt(solution)
        search.warn_of_shortfalls(self.report_)
        return self

    def _upgrade(self, version: int) -> None:
        """In format 1 the loss was given, and the default score was accuracy."""
        self.loss_, self.scoring = self.loss, self.scoring or "accuracy"
        self.best_score_ = float(np.nanmax(mean_scores(self.scores_)))
