"""A task is what one round does for some columns: the rows to visit, and the model in the layout that suits.

On sparse data with several classes, a visit costs a cache miss per feature. Panels share each miss among 16
classes, in float32. Otherwise the sweeps work on the model's own float64 columns.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from hingeline.matrix.lanes import LANES, zero_panels
from hingeline.problem.form import Form
from hingeline.problem.shards import Shard
from hingeline.problem.survey import add_pull
from hingeline.solvers.coordinate import coupled, independent
from hingeline.solvers.coordinate.sweep import Outcome, Pace
from hingeline.solvers.newton.schedule import E

_FIRST_RIVALS = 3  # of each row, before any survey has shown which matter
_FIRST_STRIDE = 8  # likewise, a small class meets one in this many of the other rows


@dataclass
class Iterate:
    """The solver's variables. The last column of the model is the intercept divided by ``form.bias``."""

    shard: Shard
    form: Form
    norms: np.ndarray
    class_sizes: np.ndarray
    model: np.ndarray
    anchors: np.ndarray
    gain: float
    threshold: float
    share: float
    centre: np.ndarray | None
    cold: bool  # whether everything is still zero, with no survey yet

    def rebuild(self, columns: np.ndarray) -> None:
        """Make these columns' weights ``A' (u * alpha)`` in float64, and keep their intercepts."""
        shard, factors = self.shard, np.full((len(self.model), len(self.class_sizes)), self.gain)
        if not self.cold:
            self.model[columns, :-1] = 0.0
        if self.centre is not None:
            self.model[columns, :-1] = self.share * self.centre[columns, :-1]
        without_bias = self.form._replace(bias=0.0)
        add_pull(shard.data, without_bias, 0, shard.rows.stop, shard.alpha, columns, factors, self.model)


@dataclass
class Task:
    order: np.ndarray
    complete: bool  # whether every constraint that may matter is listed
    model: np.ndarray
    intercepts: np.ndarray  # a view of the model's, shaped like the anchors
    anchors: np.ndarray
    heat: np.ndarray  # the size of each row's last correction
    sweep: Callable[[np.ndarray, np.ndarray, Pace], Outcome]
    finish: Callable[[], None] = lambda: None
    centre: np.ndarray | None = None
    stack: np.ndarray | None = None


def make_task(iterate: Iterate, columns: np.ndarray, panelled: bool, reach: float, seed: int) -> Task:
    if panelled:
        model, anchors = _to_panels(iterate, columns)
    else:
        span = slice(columns[0], columns[-1] + 1)
        model, anchors = iterate.model[span], iterate.anchors[span]
    build = _coupled_task if iterate.form.coupled else _independent_task
    task = build(iterate, columns, model, anchors, reach, seed)
    task.stack = model
    if iterate.centre is not None:
        task.centre = _panels(iterate.centre[columns]) if panelled else iterate.centre[span]
    if panelled:
        task.finish = partial(_from_panels, iterate, columns, task, task.finish)
    return task


def _independent_task(
    iterate: Iterate, columns: np.ndarray, model: np.ndarray, anchors: np.ndarray, reach: float, seed: int
) -> Task:
    shard, form, sizes, panelled = iterate.shard, iterate.form, iterate.class_sizes, model.ndim == 3
    wanted, complete = shard.weights > 0, True
    own = columns[0] + form.first_class
    if not iterate.cold:
        wanted[:] = False
        for k in columns:
            independent.mark_unsettled(form, shard.alpha[k], shard.violations[k], reach, wanted)
        if not panelled and E("CAPN", 2):
            alpha, z = shard.alpha[columns[0]], shard.violations[columns[0]]
            entering = (wanted & (alpha == 0)).nonzero()[0]
            most = int(E("CAPN", 2) * (wanted.sum() - len(entering))) + 100
            if len(entering) > most:
                wanted[entering[z[entering].argpartition(-most)[:-most]]] = False
    elif not panelled and (stride := min(sizes.sum() // (2 * sizes[own]), int(E("STRIDE", 8)))) > 2:
        sampled, complete = shard.labels == own, False
        sampled[seed % stride :: stride] = True
        wanted &= sampled
    signs = np.where(np.arange(len(sizes))[:, None] == columns + form.first_class, 1.0, -1.0)
    if panelled:
        signs, alpha = _panels(signs.T)[0], zero_panels(1, len(wanted))[0] if iterate.cold else _panels(shard.alpha[columns])[0]
        form = form._replace(cap=float(np.float32(form.cap)))
    else:
        signs, alpha = signs.ravel(), shard.alpha[columns[0]]
    heat = np.empty(len(wanted))
    sweep = partial(independent.sweep, shard.data, form, iterate.norms, heat, signs, alpha, anchors)
    task = Task(wanted.nonzero()[0].astype(np.uint32), complete, model[0], model[:, -1], anchors, heat, sweep)
    if panelled:
        task.finish = partial(_keep_multipliers, shard, columns, alpha)
    return task


def _coupled_task(
    iterate: Iterate, columns: np.ndarray, model: np.ndarray, anchors: np.ndarray, reach: float, seed: int
) -> Task:
    shard, form, n, K = iterate.shard, iterate.form, len(iterate.norms), len(columns)
    if iterate.cold:
        width = K - 1 if model.ndim == 3 and K <= 2 * LANES else min(K - 1, _FIRST_RIVALS)
        offsets = (np.random.default_rng(seed).integers(K - 1, size=(n, 1)) + np.arange(width)) % (K - 1)
        listed = np.sort((shard.labels[:, None] + 1 + offsets) % K).astype(np.uint32).ravel()
        rivals = coupled.Rivals(np.arange(n) * width, np.full(n, width), listed, np.zeros(len(listed)))
        order, complete = (shard.weights > 0).nonzero()[0].astype(np.uint32), width == K - 1
    else:
        rivals = coupled.Rivals(np.empty(n, np.intp), np.empty(n, np.intp), np.empty(n * K, np.uint32), np.empty(n * K))
        order, complete = np.empty(n, np.uint32), True
        order = order[: coupled.select(form, shard.alpha, shard.violations, reach, rivals, order)]

    heat = np.empty(n)

    def sweep(rows: np.ndarray, model: np.ndarray, pace: Pace) -> Outcome:
        scratch = coupled.Scratch.like(anchors)
        return coupled.sweep(shard.data, form, iterate.norms, heat, rivals, shard.alpha, anchors, scratch, rows, model, pace)

    return Task(order, complete, model, model[:, -1], anchors, heat, sweep)


def _panels(lines: np.ndarray) -> np.ndarray:
    """The transpose of an array with a line for each column, cut into panels."""
    panels = zero_panels(-(-len(lines) // LANES), lines.shape[1])
    for panel, first in zip(panels, range(0, len(lines), LANES), strict=True):
        panel[:, : len(lines) - first] = lines[first : first + LANES].T
    return panels


def _to_panels(iterate: Iterate, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    anchors = _panels(iterate.anchors[columns, None])[:, 0].copy()
    if iterate.cold:
        return zero_panels(len(anchors), iterate.model.shape[1]), anchors
    return _panels(iterate.model[columns]), anchors


def _keep_multipliers(shard: Shard, columns: np.ndarray, panel: np.ndarray) -> None:
    alpha, cap = panel[:, : len(columns)].T.astype(np.float64, order="C"), shard.form.cap
    if cap < np.inf:
        alpha[alpha == np.float32(cap)] = cap
    shard.alpha[columns] = alpha


def _from_panels(iterate: Iterate, columns: np.ndarray, task: Task, keep_multipliers: Callable[[], None]) -> None:
    keep_multipliers()
    if task.centre is not None:
        iterate.centre[columns] = task.centre.transpose(0, 2, 1).reshape(-1, task.centre.shape[1])[: len(columns)]
    iterate.rebuild(columns)
    iterate.model[columns, -1] = task.intercepts.ravel()[: len(columns)]
    iterate.anchors[columns] = task.anchors.ravel()[: len(columns)]
