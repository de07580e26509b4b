"""A task is one round's work on some outputs: the rows to visit, and the model in the layout that suits.

On sparse data a visit costs a cache miss per feature. With several classes, float32 panels share each miss
among 16 of them. Otherwise the sweeps work on the model's own float64 outputs.
"""

from abc import ABC, abstractmethod

import numpy as np

from hingeline.matrix.columns import holding
from hingeline.matrix.entries import Scattered
from hingeline.matrix.simd import LANES, from_panels, to_panels, zero_panels
from hingeline.problem.form import Form
from hingeline.problem.rows import Listing
from hingeline.solvers.coordinate import coupled, extrapolation, independent
from hingeline.solvers.coordinate.state import DualState
from hingeline.solvers.coordinate.sweep import SweepPlan, SweepResult


class Task(ABC):
    form: Form
    alpha: np.ndarray
    order: np.ndarray  # the rows to visit
    previous: np.ndarray | None = None  # the multipliers before the last ``extrapolate``
    complete = True  # whether every constraint that may matter is listed
    has_all_violators = True  # or only each row's worst rivals

    def __init__(self, state: DualState, outputs: np.ndarray, panelled: bool) -> None:
        self.state, self.outputs, self.panelled = state, outputs, panelled
        self.corrections = np.empty(len(state.norms))  # the size of each row's last correction
        self.model, self.anchors = self._lay_out(state.model), self._lay_out(state.anchors)
        self.centre = None if state.centre is None else self._lay_out(state.centre)
        self.data = state.data

    def hold(self, order: np.ndarray, parts: int) -> None:
        """Keep these rows at hand, if X is scattered."""
        if isinstance(self.data.X, Scattered):
            self.data = self.data._replace(X=holding(self.data.X, self.state.data.X, order, parts))

    @abstractmethod
    def sweep(self, order: np.ndarray, model: np.ndarray, plan: SweepPlan) -> SweepResult:
        """Improve the multipliers of these rows, and the model with them."""

    @abstractmethod
    def extrapolate(self, order: np.ndarray, share: float) -> None:
        """Repeat this share of the multipliers' move since the last call."""

    def second_look(self, order: np.ndarray) -> np.ndarray:
        """The rows to visit, once any constraints that the sweeps have dropped are back."""
        return order

    def variables(self) -> list[np.ndarray]:
        return [array for array in (self.model, self.centre, self.anchors, self.alpha) if array is not None]

    def finish(self) -> None:
        """Bring the state up to date."""
        state, outputs = self.state, self.outputs
        if not self.panelled:
            return
        if state.centre is not None and self.centre is not None:
            state.centre[outputs] = from_panels(self.centre, len(outputs))
        state.model[outputs, state.anchored] = from_panels(self.model[:, state.anchored], len(outputs))
        state.anchors[outputs] = from_panels(self.anchors, len(outputs))
        del self.model
        state.rebuild(outputs)

    def _lay_out(self, lines: np.ndarray) -> np.ndarray:
        """The task's lines of an array that has one for each output: a view, or a copy in panels."""
        if not self.panelled:
            return lines[self.outputs[0] : self.outputs[-1] + 1]
        if self.state.cold:
            return zero_panels(len(self.outputs), lines.shape[1])
        return to_panels(lines if len(lines) == len(self.outputs) else lines[self.outputs])


class IndependentTask(Task):
    def __init__(
        self, state: DualState, outputs: np.ndarray, panelled: bool, radius: float, seed: int
    ) -> None:
        super().__init__(state, outputs, panelled)
        form, classes = state.form, np.arange(len(state.class_sizes))
        signs = np.where(outputs[:, None] + form.first_class == classes, 1.0, -1.0)
        self.signs = (to_panels(signs) if panelled else signs)[0]
        self.form = form._replace(cap=float(np.float32(form.cap))) if panelled else form
        self.alpha = self._lay_out(state.rows.alpha)[0]
        wanted = self._first_rows(seed) if state.cold else self._unsettled_rows(radius)
        self.order = wanted.nonzero()[0].astype(np.uint32)

    def sweep(self, order: np.ndarray, model: np.ndarray, plan: SweepPlan) -> SweepResult:
        source = self.data, self.form, self.state.norms, self.corrections, self.signs
        return SweepResult(
            *independent.sweep(*source, self.alpha, self.anchors[0], order, model[0], plan, self.state.heavy)
        )

    def extrapolate(self, order: np.ndarray, share: float) -> None:
        if self.previous is None:
            self.previous = self.alpha.copy()
        source = self.data, self.form, self.signs, self.alpha, self.previous
        extrapolation.extrapolate_independent(
            *source, order, self.model[0], share, self.state.gain, self.state.heavy
        )

    def finish(self) -> None:
        if self.panelled:
            alpha = from_panels(self.alpha[None], len(self.outputs))
            alpha[alpha == self.form.cap] = self.state.form.cap
            self.state.rows.alpha[self.outputs] = alpha
        super().finish()

    def _first_rows(self, seed: int) -> np.ndarray:
        rows, sizes = self.state.rows, self.state.class_sizes
        own = self.outputs[0] + self.form.first_class
        stride = min(sizes.sum() // (2 * sizes[own]), self.state.tuning.first_stride)
        if self.panelled or stride <= 2 or not self.state.tuning.first_sweep_sample:
            return rows.weights > 0
        sampled, self.complete = rows.labels == own, False
        sampled[seed % stride :: stride] = True
        return sampled & (rows.weights > 0)

    def _unsettled_rows(self, radius: float) -> np.ndarray:
        rows = self.state.rows
        wanted = np.zeros(len(rows.weights), bool)
        for k in self.outputs:
            independent.mark_unsettled(self.form, rows.alpha[k], rows.violations[k], radius, wanted)
        if not self.panelled:  # the worst violators tend to settle the others
            newcomers = (wanted & (self.alpha == 0)).nonzero()[0]
            most = 2 * (np.count_nonzero(wanted) - len(newcomers)) + self.state.tuning.fewest_newcomers
            if len(newcomers) > most and self.state.tuning.shrinking:
                ranks = rows.violations[self.outputs[0], newcomers].argpartition(-most)
                wanted[newcomers[ranks[:-most]]] = False
        return wanted


class CoupledTask(Task):
    def __init__(
        self, state: DualState, outputs: np.ndarray, panelled: bool, radius: float, seed: int
    ) -> None:
        super().__init__(state, outputs, panelled)
        self.listing = self._first_rivals(seed) if state.cold else state.rows.listing(radius)
        self.alpha, self.form, size = self.listing.alpha, state.form, len(self.listing.alpha)
        self.has_all_violators = self.listing.whole
        per_row, numbers = np.empty((2, len(state.norms)), np.intp), np.empty(size, np.uint32)
        self.rivals = coupled.Rivals(per_row[0], per_row[1], numbers, np.empty(size), np.empty(size, np.intp))
        self.radius = radius
        self.order = self._select()

    def second_look(self, order: np.ndarray) -> np.ndarray:
        useful = self.has_all_violators and self.state.tuning.second_look
        return self._select() if useful else order

    def sweep(self, order: np.ndarray, model: np.ndarray, plan: SweepPlan) -> SweepResult:
        state, scratch = self.state, coupled.Scratch.like(self.anchors)
        source = self.data, state.form, state.norms, self.corrections, self.rivals
        return SweepResult(
            *coupled.sweep(*source, self.alpha, self.anchors, scratch, order, model, plan, state.heavy)
        )

    def extrapolate(self, order: np.ndarray, share: float) -> None:
        if self.previous is None:
            self.previous = self.alpha.copy()
        source = self.data, self.form, self.rivals, self.alpha, self.previous
        scratch = coupled.Scratch.like(self.anchors)
        extrapolation.extrapolate_coupled(
            *source, scratch, order, self.model, share, self.state.gain, self.state.heavy
        )

    def finish(self) -> None:
        self.state.rows.adopt(self.listing)
        super().finish()

    def _select(self) -> np.ndarray:
        coupled.select(self.form, self.listing, self.radius, self.rivals)
        return np.flatnonzero(self.rivals.counts * self.state.rows.weights).astype(np.uint32)

    def _first_rivals(self, seed: int) -> Listing:
        labels, tuning, K = self.state.rows.labels, self.state.tuning, len(self.outputs)
        few = (self.panelled and K <= 2 * LANES) or not tuning.first_sweep_sample
        n, width = len(labels), K - 1 if few else min(K - 1, tuning.first_rivals)
        offsets = (np.random.default_rng(seed).integers(K - 1, size=(n, 1)) + np.arange(width)) % (K - 1)
        listed = np.sort((labels[:, None] + 1 + offsets) % K).astype(np.uint32).ravel()
        self.complete = width == K - 1
        return Listing(
            np.arange(n + 1) * width, listed, np.zeros(n * width), np.zeros(n * width), self.complete
        )
