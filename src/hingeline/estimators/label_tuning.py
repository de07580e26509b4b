"""What ``MultiLabelSVM`` does with one panel of labels: fit, prune, and tune on out-of-fold scores."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from hingeline.estimators.calibration import fit_temperature
from hingeline.estimators.scoring import linear_scores
from hingeline.label_training import LabelTrainer
from hingeline.problem.multipliers import Entries
from hingeline.problem.penalty import Norms
from hingeline.solvers.labels.label import Label, LabelFit, RowWeights

_FOLDS = 5
_FOLD_TOL = 1e-3  # held-out scores need no more
_BINS = 512  # candidate thresholds
_SMOOTHING = 0.7  # of Silverman's bandwidth: more costs macro F1, and less costs micro F1
_MOST_PREDICTED = 3  # times as many rows as have the label


class Tuned(NamedTuple):
    fit: LabelFit
    pruning_cost: float = 0.0  # what pruning added to the objective
    threshold: float = 0.0
    temperature: float = 1.0
    folds_converged: bool = True


@dataclass(frozen=True)
class PanelTask:
    prune: float
    thresholds: bool
    temperatures: bool
    with_multipliers: bool

    def __call__(self, trainer: LabelTrainer, labels: list[Label]) -> list[Tuned]:
        fits = trainer.fit(labels, with_multipliers=self.with_multipliers)
        found = [Tuned(fit) for fit in fits]
        if self.prune:
            fits = [self._pruned(fit) for fit in fits]
            scores = _scores(trainer, fits)
            for k, (label, fit) in enumerate(zip(labels, fits, strict=True)):
                if len(fit.coef.values) < len(found[k].fit.coef.values):
                    found[k] = Tuned(fit, _objective(trainer, label, fit, scores[k]) - fit.primal)
        if self.thresholds or self.temperatures:
            held_out, converged = self._out_of_fold(trainer, labels)
            for k, label in enumerate(labels):
                if fits[k].primal > 0:
                    found[k] = self._tuned(
                        found[k], label, held_out[k], trainer.weights.values, trainer.form.delta
                    )
                found[k] = found[k]._replace(folds_converged=converged)
        return found

    def _pruned(self, fit: LabelFit) -> LabelFit:
        kept = np.abs(fit.coef.values) >= np.float64(self.prune)
        return fit._replace(coef=Entries(fit.coef.indices[kept], fit.coef.values[kept]))

    def _out_of_fold(self, trainer: LabelTrainer, labels: list[Label]) -> tuple[np.ndarray, bool]:
        """Each label's scores from models that did not see the row, and whether all of those converged."""
        weights = trainer.weights.values
        folds = np.full(len(weights), -1)
        folds[weights > 0] = np.random.default_rng(trainer.settings.seed).permutation(trainer.weights.count)
        folds[weights > 0] %= _FOLDS
        labels = [label._replace(start=None) for label in labels]
        scores, converged = np.zeros((len(labels), len(weights))), True
        for fold in range(min(_FOLDS, trainer.weights.count)):
            held = folds == fold
            fits = trainer.fit(labels, RowWeights(np.where(held, 0.0, weights)), loosest=_FOLD_TOL)
            converged &= all(fit.status == "converged" for fit in fits)
            scores[:, held] = _scores(trainer, [self._pruned(fit) for fit in fits])[:, held]
            for line, fit in zip(scores, fits, strict=True):
                if fit.primal == 0:  # the fold holds all of a side, so any model would miss them narrowly
                    line[held] = np.sign(fit.intercept) * trainer.form.delta
        return scores, converged

    def _tuned(
        self, tuned: Tuned, label: Label, scores: np.ndarray, weights: np.ndarray, delta: float
    ) -> Tuned:
        real = weights > 0
        sides, scores, weights = label.sides(len(weights))[real], scores[real], weights[real]
        if self.thresholds:
            tuned = tuned._replace(threshold=f1_threshold(scores, sides, weights, delta))
        if self.temperatures:
            tuned = tuned._replace(temperature=fit_temperature(scores, sides, weights * label.factors[sides]))
        return tuned


def f1_threshold(scores: np.ndarray, sides: np.ndarray, weights: np.ndarray, delta: float) -> float:
    """The threshold with the best F1 once the scores are blurred, since a rare label's own best is noise.

    A label that is ranked badly has its best F1 on nearly every row, which would drown the others. So the
    rows predicted are limited, and a label with no hit among them must score well above its usual -delta.
    """
    own, own_weights = scores[sides == 1], weights[sides == 1]
    low, high = float(scores.min()), float(scores.max())
    if not high - low > 1e-9 * max(abs(low), abs(high)):
        return 0.0
    spread = np.sqrt(np.cov(own, aweights=own_weights, ddof=0))
    bins = np.histogram_bin_edges(scores, _BINS, (low, high))
    counts = [np.histogram(scores, _BINS, (low, high), weights=w)[0] for w in (weights, weights * sides)]
    width = _SMOOTHING * spread * len(own) ** -0.2 * _BINS / (high - low)  # in bins
    blurred = gaussian_filter1d(np.array(counts), max(width, 0.1))
    predicted, right = blurred[:, ::-1].cumsum(axis=1)[:, ::-1]
    rows, hits = np.array(counts)[:, ::-1].cumsum(axis=1)[:, ::-1]
    allowed = rows <= _MOST_PREDICTED * own_weights.sum()
    if not hits[allowed].any():
        return max(high, -delta / 2)
    f1 = allowed * right / (predicted + own_weights.sum())
    best = (f1 >= (1 - 1e-9) * f1.max()).nonzero()[0]
    return float(bins[best[len(best) // 2]])


def _scores(trainer: LabelTrainer, fits: list[LabelFit]) -> np.ndarray:
    """Labels by rows."""
    coef = Entries.stacked([fit.coef for fit in fits], trainer.X.shape[1])
    return linear_scores(trainer.X, coef, np.array([fit.intercept for fit in fits])).T


def _objective(trainer: LabelTrainer, label: Label, fit: LabelFit, scores: np.ndarray) -> float:
    form, weights = trainer.form, trainer.weights.values
    inside = scores > -form.delta
    inside[label.rows] = False
    loss = 0.0
    for rows, sign, factor in zip((inside.nonzero()[0], label.rows), (-1, 1), label.factors, strict=True):
        violations = np.maximum(form.delta - sign * scores[rows], 0.0)
        loss += factor * weights[rows] @ violations ** (1 + form.squared)
    w = fit.coef.values.astype(np.float64)
    if fit.scale is not None:
        w *= fit.scale[fit.coef.indices]
    penalty = trainer.penalty.value(Norms(np.abs(w).sum(), w @ w))
    return float(penalty + form.C * loss)
