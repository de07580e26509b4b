"""Whether labels should go to the panels, or to the general solvers. Neither changes the optimum."""

import math

import numpy as np

from hingeline.matrix.simd import LANES
from hingeline.problem.objective import Objective
from hingeline.problem.problem import Problem
from hingeline.solvers import costs
from hingeline.solvers.base import Settings
from hingeline.solvers.labels.rows import typical_norm
from hingeline.solvers.tuning import Tuning


def panels_apply(objective: Objective, settings: Settings) -> bool:
    plain = objective.parts(2)[1].quadratic and not objective.standardize
    return plain and math.isfinite(objective.C) and settings.solver != "newton"


def too_heavy(problem: Problem, tuning: Tuning) -> bool:
    """Panels sweep heavy columns as they are. Up to a point, sharing rows among labels makes up for it."""
    if not len(problem.heavy):
        return False
    light = np.delete(problem.column_moments().mean_square, problem.heavy).sum()
    return bool(typical_norm(problem) > tuning.label_heaviest * light)


def panels_look_cheaper(problem: Problem, tuning: Tuning, width: int) -> bool:
    """On few labels of small problems, or of tall ones whose classes overlap, Newton's method wins."""
    if too_heavy(problem, tuning) or (width < LANES // 2 and costs.interior_is_quick(problem, tuning)):
        return False
    if not (problem.dense or costs.can_factor(problem, tuning)) or problem.n_rows < problem.n_features:
        return True
    form = problem.form
    stiffness = form.C * problem.row_weight * typical_norm(problem) / (1 if form.squared else form.delta)
    sweeps = tuning.expected_sweeps + tuning.label_overlap_sweeps[form.squared] * math.sqrt(stiffness)
    return sweeps * tuning.panel_work * problem.pass_work < width * costs.fit_work(problem, tuning)
