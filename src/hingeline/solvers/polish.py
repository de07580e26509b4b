"""Make a small problem's solution exact: a gap of 1e-4 leaves the weights right to two digits only."""

from dataclasses import replace

from hingeline.problem.certificate import Certificate
from hingeline.solvers.base import Solver
from hingeline.solvers.costs import is_small
from hingeline.solvers.newton.solver import Newton
from hingeline.solvers.run import Run

EXACT = 1e-13


def polish(run: Run, certificate: Certificate, solver: Solver) -> None:
    """Go on with Newton steps, if they cost less than the Python around them."""
    problem, tuning, tol = certificate.problem, run.settings.tuning, certificate.tol
    if certificate.gap <= EXACT or run.limit() or not (is_small(problem, tuning) and tuning.polish):
        return
    certificate.tol = EXACT
    if not isinstance(solver, Newton):
        problem.rows.reset_multipliers(1.0)
        solver = Newton(certificate, replace(run.settings, tol=EXACT), certificate.model.copy())
    solver.aim_for(EXACT, tuning.polish_growth)
    run.iterate(solver, certificate, tuning.polish_steps)
    certificate.tol = tol
