"""Dual coordinate ascent on a panel of labels (Hsieh et al., 2008), over the few rows that matter to them.

Each label minimises ``|w|^2 / 2 + C * sum u h(delta - t (w . x + b))``. A round sweeps a list of rows, and
then certifies every label on all rows. That also finds the next list: the support and the worst violators.
The first list is the labels' own rows and a sample of the others. See docs/multilabel.md.
"""

import itertools
import math
from collections.abc import Callable

import numpy as np

from hingeline.problem.columns import EPSILON
from hingeline.solvers.base import Settings
from hingeline.solvers.coordinate.acceleration import Momentum, hot_rows
from hingeline.solvers.coordinate.sweep import SweepPlan
from hingeline.solvers.labels.label import Label, LabelFit
from hingeline.solvers.labels.panel import Panel, PanelBounds
from hingeline.solvers.labels.rows import PanelRows

NAME = "panels"
HANDED_OVER = "handed over"  # the status of a label that the general solvers should finish


class PanelSolver:
    def __init__(
        self,
        rows: PanelRows,
        labels: list[Label],
        constants: list[LabelFit],
        weights: np.ndarray,
        settings: Settings,
        interrupted: Callable[[], bool],
    ) -> None:
        """``constants`` are the labels' best models with no weights."""
        self.rows, self.labels, self.weights = rows, labels, weights
        self.settings, self.tuning, self.interrupted = settings, settings.tuning, interrupted
        self.fits, self.n_rows = list(constants), int(np.count_nonzero(weights))
        self.constant_primal = np.array([fit.primal for fit in constants])
        self.open = np.arange(len(labels))
        self.visits, self.sizes = 0.0, self.constant_primal  # the latter are estimates of the optima
        self.trail: list[tuple[float, np.ndarray]] = []  # the visits so far, and each lane's least gap

    def solve(self, with_multipliers: bool) -> list[LabelFit]:
        rows, settings, form = self.rows, self.settings, self.rows.form
        margin = form.delta * (1 + (0 if form.squared else self.tuning.label_widening * settings.tol))
        with rows.workspace() as space, np.errstate(all="ignore"):
            panel = Panel(rows, space, self.labels, self.weights, margin)
            listed = self._start(panel)
            gap, aim = (
                float(len(listed) < self.n_rows),
                self.tuning.label_aim[bool(form.squared and form.bias)] * settings.tol,
            )
            for rounds in range(1, (settings.max_iter or self.tuning.label_rounds) + 1):
                goal = max(aim, self.tuning.label_cut * gap)
                reached = self._sweep(panel, listed, goal, rounds)
                bounds = panel.certify(listed)
                primal = np.minimum(bounds.primal[: len(self.fits)], self.constant_primal)
                gaps = 1 - bounds.dual[: len(primal)] / primal
                done = gaps[self.open] <= settings.tol
                ending = None if done.all() else self._ending(gaps, rounds)
                for lanes, status in (self.open[done], "converged"), (self.open[~done], ending):
                    if status and len(lanes):
                        self._keep(panel, bounds, lanes, status, rounds, with_multipliers)
                if ending or done.all():
                    break
                if done.any():
                    panel.close(bounds, self.open[done])
                self.open = self.open[~done]
                gap, self.sizes = (
                    float(gaps[self.open].max()),
                    np.minimum(primal, 2 * bounds.dual[: len(primal)]),
                )
                if goal == aim and reached:  # the sweeps' estimate was too kind
                    aim *= min(max(0.5 * settings.tol / gap, 0.2), 0.7)
                listed = self._next_rows(panel, bounds.support, gap)
        return self.fits

    def _start(self, panel: Panel) -> np.ndarray:
        """Set the variables, warm where a label brings multipliers. Returns the first list of rows."""
        starts = [label.start if label.start and label.start.multipliers else None for label in self.labels]
        intercepts = [(start or fit).intercept for start, fit in zip(starts, self.fits, strict=True)]
        listed = np.zeros(len(self.weights), bool)
        listed[panel.start(np.array(intercepts), [start and start.multipliers for start in starts])] = True
        listed[panel.tagged] = True
        # With no intercept every row starts inside the margin.
        sample = (
            self.tuning.label_sample[0] * len(panel.tagged) + self.tuning.label_sample[1]
            if panel.form.bias
            else len(listed)
        )
        listed[:: max(1, len(listed) // sample)] = True
        return (listed & (self.weights > 0)).nonzero()[0].astype(np.uint32)

    def _sweep(self, panel: Panel, listed: np.ndarray, goal: float, rounds: int) -> bool:
        """Sweep until the listed rows' relative gap is ``goal``, or a certificate is due. Returns which."""
        tuning, form, visit_work = self.tuning, self.rows.form, self.tuning.panel_work * self.rows.row_work
        panel.mark(listed)
        order, listed_at = listed.copy(), panel.intercepts()
        momentum = Momentum(panel, tuning)
        passes = tuning.round_passes * (tuning.label_full_round if len(listed) == self.n_rows else 1)
        limit = self.visits + passes * max(len(listed), self.n_rows / 8)
        plan = SweepPlan(0.0, 0.0, np.inf, np.inf, 1.0, 0.0, self.settings.seed + (rounds << 40))
        plan = plan._replace(rescale=panel.form.delta / form.delta - 1)
        for call in itertools.count(1):
            result = panel.sweep(order, plan)
            order, self.visits = order[: result.rows], self.visits + result.visits
            sizing = rounds == 1 and call <= tuning.sizing_sweeps
            if sizing:
                self.sizes = self.constant_primal * (max(result.size, 0.0) / self.constant_primal.sum())
            wanted = goal * float(np.median(self.sizes[self.open])) * len(self.open)
            if result.gap <= wanted or not len(order) or self.visits >= limit or self.interrupted():
                break
            plan = plan._replace(
                goal=wanted, seen=result.seen, radius=result.radius, seed=plan.seed + (1 << 32)
            )
            if np.abs(panel.intercepts() - listed_at).max() > tuning.farthest_drift * form.delta:
                if 2 * len(listed) < self.n_rows:  # rows that were left out may matter now
                    break
                order, listed_at = listed.copy(), panel.intercepts()
                continue
            momentum.observe(order, result, result.gap / (wanted or result.gap))
            long = len(order) * visit_work > tuning.long_sweep
            if long and not sizing and (hot := hot_rows(order, panel.space.violations, plan, result, tuning)):
                self.visits += panel.sweep(*hot).visits
            visits = min(max(momentum.due, 1) * len(order), tuning.call_work / visit_work)
            plan = plan._replace(visits=0.0 if long or sizing else float(visits))
        return result.gap <= wanted

    def _next_rows(self, panel: Panel, support: np.ndarray, gap: float) -> np.ndarray:
        violations = panel.space.violations
        wanted = (violations > -self.tuning.label_radius * self.rows.form.delta * math.sqrt(gap)) & (
            self.weights > 0
        )
        wanted[support] = False
        newcomers, most = (
            wanted.nonzero()[0],
            self.tuning.label_newcomers[0] * len(support) + self.tuning.label_newcomers[1],
        )
        if len(newcomers) > most:  # the worst violators tend to settle the others
            wanted[newcomers[violations[newcomers].argpartition(-most)[:-most]]] = False
        wanted[support] = True
        return wanted.nonzero()[0].astype(np.uint32)

    def _ending(self, gaps: np.ndarray, rounds: int) -> str | None:
        """Why the labels that are still open should stop here, if they should."""
        if self.interrupted():
            return "time"
        if rounds == self.settings.max_iter:
            return "iterations"
        self.visits += self.n_rows  # the certificate
        self.trail.append((self.visits, np.fmin(gaps, self.trail[-1][1] if self.trail else 1.0)))
        last = self.settings.max_iter is None and rounds == self.tuning.label_rounds
        return HANDED_OVER if last or self._too_slow() else None

    def _too_slow(self) -> bool:
        """Whether, at the rate of its later half, the panel has more work ahead than the general solvers."""
        (visits, gaps), (earlier_visits, earlier_gaps) = (
            self.trail[-1],
            self.trail[(len(self.trail) - 1) // 2],
        )
        if len(self.trail) < 3 or visits < self.tuning.label_trial * self.n_rows:
            return False
        lanes = self.open[gaps[self.open] > self.settings.tol]
        # Unlike the gap, its odds show progress far from the optimum.
        odds, earlier_odds = (np.log(each[lanes] / (1 - each[lanes])) for each in (gaps, earlier_gaps))
        ahead = (visits - earlier_visits) * (odds - math.log(self.settings.tol)) / (earlier_odds - odds)
        budget = len(lanes) * self.rows.label_work / (self.tuning.panel_work * self.rows.row_work)
        return not (np.median(ahead) < budget and visits < 2 * budget * len(gaps) / max(len(lanes), 1))

    def _keep(
        self,
        panel: Panel,
        bounds: PanelBounds,
        lanes: np.ndarray,
        status: str,
        rounds: int,
        with_multipliers: bool,
    ) -> None:
        wanted = with_multipliers or status == HANDED_OVER
        multipliers = panel.multipliers(bounds, lanes) if wanted else [None] * len(lanes)
        for lane, coef, signed in zip(lanes.tolist(), panel.coefs(bounds, lanes), multipliers, strict=True):
            best, primal = self.fits[lane], float(bounds.primal[lane])
            if primal < best.primal * (1 - 64 * EPSILON):
                best = best._replace(coef=coef, intercept=float(bounds.intercepts[lane]), primal=primal)
            dual = min(float(bounds.dual[lane]), best.primal)
            self.fits[lane] = best._replace(
                dual=dual, multipliers=signed, status=status, solver=NAME, iterations=rounds
            )
