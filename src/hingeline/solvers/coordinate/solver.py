"""Maximise the dual of a problem with the plain L2 penalty, a row at a time, keeping ``W = A' (u * alpha)``.

The free intercept is a feature of size ``bias`` whose weight is drawn to an anchor, which moves after every
sweep. A round lists the constraints that the last survey found unsettled, and sweeps them until their share
of the gap is small. See docs/solvers.md.
"""

from collections.abc import Callable

import numpy as np

from hingeline.problem.certificate import Certificate
from hingeline.problem.survey import pull, survey
from hingeline.solvers.coordinate import coupled, independent
from hingeline.solvers.coordinate.sweep import Outcome, Pace, shuffle
from hingeline.solvers.newton.schedule import E
from hingeline.threads import PARALLEL_WORK

_CALL_WORK = 3e8  # a kernel returns after about this much, so that Ctrl-C and max_time are heard
_ROUND_PASSES = 25  # a round's work, at most
_SHORTEST_ROW = 1e-6  # of the mean squared norm; a longer norm only shortens a row's step
TRACE = E("TRACE", 0)

Sweep = Callable[[np.ndarray, np.ndarray, Pace], Outcome]


class Coordinate:
    name = "coordinate"
    max_iter = 2000
    patience = 100

    def __init__(
        self,
        certificate: Certificate,
        tol: float,
        start: np.ndarray | None,
        interrupted: Callable[[], bool],
        seed: int,
    ) -> None:
        self.certificate, self.tol, self.interrupted = certificate, tol, interrupted
        self.problem = problem = certificate.problem
        if problem.dense and problem.form.bias and start is None:
            problem.set_units(problem.units.scale is not None, centre=True)
        assert problem.whole is not None
        self.whole, form = problem.whole, problem.form
        norms = problem.row_norms()
        typical = float(norms @ self.whole.weights) / problem.total_weight or 1.0
        self.form = form._replace(bias=form.bias * (E("RHO", 0.1) * typical) ** 0.5)
        self.norms = np.maximum(norms, _SHORTEST_ROW * typical) + self.form.bias**2
        self.random = np.random.default_rng(seed)
        self.open = certificate.open_blocks(tol)
        self.visits = np.zeros(form.n_blocks)
        self.unseen = np.zeros(form.n_blocks)  # the share of the gap that the last round's list missed
        self.seen = np.zeros(form.n_blocks)
        self.strictness = np.full(form.n_blocks, E("STRICT", 1.0))
        self.shared_sweeps = form.n_blocks == 1 and not problem.dense and E("PAR", 1)
        self.rounds = 0
        self.cold = start is None or not self.whole.alpha.any()
        if self.cold:
            self.model = np.zeros(problem.model_shape)
            self.anchors = np.zeros(form.n_columns)
        else:
            everything = np.arange(form.n_columns)
            self.model = problem.shards.total(pull, everything, np.ones((form.n_columns, len(problem.class_sizes))))
            imbalance, self.model[:, -1] = self.model[:, -1].copy(), start[:, -1]
            problem.shards.total(survey, self.model, everything, len(problem.class_sizes))
            self.model[:, -1] /= self.form.bias or 1.0
            self.anchors = self.model[:, -1] - self.form.bias * imbalance

    @property
    def work_done(self) -> float:
        return float(self.visits.sum()) * self.problem.row_work + self.rounds * self.problem.pass_work / 3

    def step(self) -> bool:
        """One round in every open block."""
        seeds = self.random.integers(2**62, size=len(self.open)).tolist()
        blocks = self.open.nonzero()[0].tolist()
        team = self.problem.shards.team
        team.each(lambda block: self._round(block, seeds[block]), blocks, self.problem.pass_work * (len(blocks) > 1))
        self.rounds, self.cold = self.rounds + 1, False
        return True

    def certify(self, final: bool) -> None:
        model, bias = self.model, self.form.bias
        intercepts = model[:, -1].copy()
        model[:, -1] *= bias
        found = self.certificate.update(model, self.open, None if bias else lambda factors: model)
        model[:, -1] = intercepts
        gap = np.minimum(found.primal, 2 * found.dual + self.seen) - found.dual
        self.unseen = np.maximum(gap - self.seen, 0.0)
        self.strictness[self.open & (gap < 3 * self.seen)] *= 0.7
        self.open = self.certificate.open_blocks(self.tol)
        if TRACE: print("CERT", self.certificate.gap, self.open.sum(), self.visits.sum() / self.problem.n_rows / self.form.n_columns)

    def solution(self) -> np.ndarray:
        return self.certificate.model.copy()

    def _round(self, block: int, seed: int) -> None:
        problem = self.problem
        order, sweep, complete = self._list(block, seed)
        model = self.model if self.form.coupled else self.model[block]
        limit = self.visits[block] + _ROUND_PASSES * max(problem.n_rows * problem.form.n_columns // len(self.open), 1000)
        # Until there is a bound, one sweep at a time: the multipliers' sum gives the size of the objective.
        pace = Pace(np.inf, 0.0, np.inf, 1.0, seed)
        previous, sweeps = np.inf, 0
        while len(order) and not (self.interrupted() or problem.shards.team.stopping):
            shared = self.shared_sweeps and problem.shards.team.size > 1 and len(order) * problem.row_work > max(2 * PARALLEL_WORK, 10 * model.size)
            if shared:
                outcome = self._sweep_together(sweep, order, model, pace)
                self.shared_sweeps = outcome.gap < 1.2 * previous or sweeps < 3
            else:
                outcome = sweep(order, model, pace)
            order, previous = order[: outcome.rows], outcome.gap
            self.visits[block] += outcome.visits
            self.seen[block] = outcome.gap
            if sweeps < 3:
                goal = self._goal(block, complete)
            sweeps += 1
            if TRACE and block == 0: print("  ", outcome, goal, shared)
            if outcome.gap <= goal or self.visits[block] >= limit:
                return
            visits = 0.0 if self.cold and sweeps < 3 and complete else min(_CALL_WORK / problem.row_work, limit - self.visits[block])
            pace = Pace(goal, visits, outcome.reach, 1.0, seed + sweeps * 2**32)

    def _goal(self, block: int, complete: bool) -> float:
        size = self.certificate.dual[block]
        if self.cold or not size:
            alpha = self.whole.alpha if self.form.coupled else self.whole.alpha[block]
            size = 0.5 * self.form.delta * float(np.sum(alpha @ self.whole.weights))
        exact = self.strictness[block] * self.tol * size
        return float(max(exact, E("LOOSE", 0.003) * self.unseen[block] if complete else E("FIRST", 0.3) * size))

    def _list(self, block: int, seed: int) -> tuple[np.ndarray, Sweep, bool]:
        """The rows to visit, a function that sweeps them, and whether they are all that could matter."""
        whole, form, n = self.whole, self.form, self.problem.n_rows
        data, order = whole.data, np.empty(n + 1, np.uint32)
        size = self.certificate.dual[block]
        reach = form.delta * (min(E("REACH", 0.3), E("RG", 1) * (self.unseen[block] / size) ** 0.25 + 0.01) if size else E("REACH", 0.3))
        if not form.coupled:
            alpha, complete = whole.alpha[block], True
            if self.cold:
                order, complete = self._first_rows(block, seed)
            else:
                order = order[: independent.select(form, alpha, whole.violations[block], reach, order)]
            return order, lambda rows, w, pace: independent.sweep(data, form, self.norms, block, rows, alpha, w, self.anchors, pace), complete
        K = form.n_columns
        if self.cold:
            width = min(K - 1, int(E("RIV", 3)))
            offsets = (np.random.default_rng(seed).integers(K - 1, size=(n, 1)) + np.arange(width)) % (K - 1)
            columns = ((whole.labels[:, None] + 1 + offsets) % K).astype(np.uint32).ravel()
            rivals = coupled.Rivals(np.arange(n) * width, np.full(n, width), columns)
            order, complete = (whole.weights > 0).nonzero()[0].astype(np.uint32), width == K - 1
        else:
            rivals = coupled.Rivals(np.empty(n, np.intp), np.empty(n, np.intp), np.empty(n * K, np.uint32))
            order, complete = order[: coupled.select(form, whole.alpha, whole.violations, reach, rivals, order)], True
        return order, lambda rows, model, pace: coupled.sweep(data, form, self.norms, rivals, rows, whole.alpha, model, self.anchors, pace, np.empty(K)), complete

    def _first_rows(self, block: int, seed: int) -> tuple[np.ndarray, bool]:
        """A small class's own rows and a sample of the others, most of which will never matter."""
        whole, sizes = self.whole, self.problem.class_sizes
        own = block + self.form.first_class
        stride = min(int(sizes.sum() / sizes[own] / E("NEG", 2)), int(E("STRIDE", 20)))
        wanted = whole.weights > 0
        if stride >= 3:
            sampled = whole.labels == own
            sampled[seed % stride :: stride] = True
            wanted &= sampled
        return wanted.nonzero()[0].astype(np.uint32), stride < 3

    def _sweep_together(self, sweep: Sweep, order: np.ndarray, model: np.ndarray, pace: Pace) -> Outcome:
        """One sweep, each thread on a random share of the rows, supposing that the others move as it does."""
        team = self.problem.shards.team
        shuffle(order, len(order), pace.seed)
        shares = np.array_split(order, team.size)
        pace = pace._replace(visits=0.0, boost=float(team.size))

        def on_a_copy(share: np.ndarray) -> tuple[np.ndarray, Outcome]:
            copy = model.copy()
            return copy, sweep(share, copy, pace)

        copies, outcomes = zip(*team.map(on_a_copy, shares), strict=True)
        for copy in copies[2:]:
            copies[1][...] += copy
        np.add(copies[0], copies[1], out=model)
        model *= 1 / team.size
        if self.form.bias:
            intercepts = self.model[:, -1].copy()
            self.model[:, -1], self.anchors[:] = 2 * intercepts - self.anchors, intercepts
        kept = np.concatenate([share[: outcome.rows] for share, outcome in zip(shares, outcomes, strict=True)])
        order[: len(kept)] = kept
        _, visits, gap, reach = map(sum, zip(*outcomes, strict=True))
        return Outcome(len(kept), visits, gap, reach / team.size)
