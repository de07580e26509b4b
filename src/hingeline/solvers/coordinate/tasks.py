"""A task is one round's work on some columns: the rows to visit, and the model in the layout that suits.

On sparse data a visit costs a cache miss per feature. With several classes, float32 panels share each miss
among 16 of them. Otherwise the sweeps work on the model's own float64 columns.
"""

from abc import ABC, abstractmethod

import numpy as np

from hingeline.matrix.simd import LANES, from_panels, to_panels, zero_panels
from hingeline.problem.form import Form
from hingeline.solvers.coordinate import coasting, coupled, independent
from hingeline.solvers.coordinate.iterate import Iterate
from hingeline.solvers.coordinate.sweep import Outcome, Pace

# Before any survey has shown which constraints matter:
_FIRST_RIVALS = 3  # each row meets this many rival classes,
_FIRST_STRIDE = 8  # and a small class meets one in this many of the other rows.
_FEWEST_NEWCOMERS = 100


class Task(ABC):
    form: Form
    alpha: np.ndarray
    order: np.ndarray  # the rows to visit
    previous: np.ndarray | None = None  # the multipliers before the last ``coast``
    complete = True  # whether every constraint that may matter is listed

    def __init__(self, iterate: Iterate, columns: np.ndarray, panelled: bool) -> None:
        self.iterate, self.columns, self.panelled = iterate, columns, panelled
        self.heat = np.empty(len(iterate.norms))  # the size of each row's last correction
        self.model, self.anchors = self._lay_out(iterate.model), self._lay_out(iterate.anchors[:, None])[:, 0]
        self.centre = None if iterate.centre is None else self._lay_out(iterate.centre)

    @abstractmethod
    def sweep(self, rows: np.ndarray, model: np.ndarray, pace: Pace) -> Outcome:
        """Improve the multipliers of these rows, and the model with them."""

    @abstractmethod
    def coast(self, rows: np.ndarray, share: float) -> None:
        """Repeat this share of the multipliers' move since the last call."""

    def variables(self) -> list[np.ndarray]:
        return [array for array in (self.model, self.centre, self.anchors, self.alpha) if array is not None]

    def finish(self) -> None:
        """Bring the iterate up to date."""
        iterate, columns = self.iterate, self.columns
        if not self.panelled:
            return
        if iterate.centre is not None and self.centre is not None:
            iterate.centre[columns] = from_panels(self.centre, len(columns))
        iterate.model[columns, -1] = self.model[:, -1].ravel()[: len(columns)]
        iterate.rebuild(columns)

    def _lay_out(self, lines: np.ndarray) -> np.ndarray:
        """The task's lines of an array that has one for each column: a view, or a copy in panels."""
        if not self.panelled:
            return lines[self.columns[0] : self.columns[-1] + 1]
        return (
            zero_panels(len(self.columns), lines.shape[1])
            if self.iterate.cold
            else to_panels(lines[self.columns])
        )


class IndependentTask(Task):
    def __init__(
        self, iterate: Iterate, columns: np.ndarray, panelled: bool, reach: float, seed: int
    ) -> None:
        super().__init__(iterate, columns, panelled)
        form, classes = iterate.form, np.arange(len(iterate.class_sizes))
        signs = np.where(columns[:, None] + form.first_class == classes, 1.0, -1.0)
        self.signs = (to_panels(signs) if panelled else signs)[0]
        self.form = form._replace(cap=float(np.float32(form.cap))) if panelled else form
        self.alpha = self._lay_out(iterate.shard.alpha)[0]
        wanted = self._first_rows(seed) if iterate.cold else self._unsettled_rows(reach)
        self.order = wanted.nonzero()[0].astype(np.uint32)

    def sweep(self, rows: np.ndarray, model: np.ndarray, pace: Pace) -> Outcome:
        source = self.iterate.shard.data, self.form, self.iterate.norms, self.heat, self.signs
        return Outcome(*independent.sweep(*source, self.alpha, self.anchors, rows, model[0], pace))

    def coast(self, rows: np.ndarray, share: float) -> None:
        if self.previous is None:
            self.previous = self.alpha.copy()
        source = self.iterate.shard.data, self.form, self.signs, self.alpha, self.previous
        coasting.coast_independent(*source, rows, self.model[0], share, self.iterate.gain)

    def finish(self) -> None:
        if self.panelled:
            alpha = from_panels(self.alpha[None], len(self.columns))
            alpha[alpha == self.form.cap] = self.iterate.form.cap
            self.iterate.shard.alpha[self.columns] = alpha
        super().finish()

    def _first_rows(self, seed: int) -> np.ndarray:
        shard, sizes = self.iterate.shard, self.iterate.class_sizes
        own = self.columns[0] + self.form.first_class
        stride = min(sizes.sum() // (2 * sizes[own]), _FIRST_STRIDE)
        if self.panelled or stride <= 2:
            return shard.weights > 0
        sampled, self.complete = shard.labels == own, False
        sampled[seed % stride :: stride] = True
        return sampled & (shard.weights > 0)

    def _unsettled_rows(self, reach: float) -> np.ndarray:
        shard = self.iterate.shard
        wanted = np.zeros(len(shard.weights), bool)
        for k in self.columns:
            independent.mark_unsettled(self.form, shard.alpha[k], shard.violations[k], reach, wanted)
        if not self.panelled:  # the worst violators tend to settle the others
            newcomers = (wanted & (self.alpha == 0)).nonzero()[0]
            most = 2 * (np.count_nonzero(wanted) - len(newcomers)) + _FEWEST_NEWCOMERS
            if len(newcomers) > most:
                ranks = shard.violations[self.columns[0], newcomers].argpartition(-most)
                wanted[newcomers[ranks[:-most]]] = False
        return wanted


class CoupledTask(Task):
    def __init__(
        self, iterate: Iterate, columns: np.ndarray, panelled: bool, reach: float, seed: int
    ) -> None:
        super().__init__(iterate, columns, panelled)
        shard, (K, n) = iterate.shard, iterate.shard.alpha.shape
        self.alpha, self.form = shard.alpha, iterate.form
        if iterate.cold:
            width = K - 1 if panelled and K <= 2 * LANES else min(K - 1, _FIRST_RIVALS)
            offsets = (np.random.default_rng(seed).integers(K - 1, size=(n, 1)) + np.arange(width)) % (K - 1)
            listed = np.sort((shard.labels[:, None] + 1 + offsets) % K).astype(np.uint32).ravel()
            self.rivals = coupled.Rivals(np.arange(n) * width, np.full(n, width), listed, np.zeros(n * width))
            self.order, self.complete = shard.weights.nonzero()[0].astype(np.uint32), width == K - 1
        else:
            starts, counts = np.empty((2, n), np.intp)
            self.rivals = coupled.Rivals(starts, counts, np.empty(n * K, np.uint32), np.empty(n * K))
            order = np.empty(n, np.uint32)
            self.order = order[
                : coupled.select(iterate.form, shard.alpha, shard.violations, reach, self.rivals, order)
            ]

    def sweep(self, rows: np.ndarray, model: np.ndarray, pace: Pace) -> Outcome:
        iterate, scratch = self.iterate, coupled.Scratch.like(self.anchors)
        source = iterate.shard.data, iterate.form, iterate.norms, self.heat, self.rivals
        return Outcome(*coupled.sweep(*source, iterate.shard.alpha, self.anchors, scratch, rows, model, pace))

    def coast(self, rows: np.ndarray, share: float) -> None:
        if self.previous is None:
            self.previous = self.alpha.T.copy()
        source = self.iterate.shard.data, self.form, self.rivals, self.alpha, self.previous
        scratch = coupled.Scratch.like(self.anchors)
        coasting.coast_coupled(*source, scratch, rows, self.model, share, self.iterate.gain)
