"""Make a small problem's solution exact: a gap of 1e-4 leaves the weights right to two digits only."""

from hingeline.problem.certificate import Certificate
from hingeline.solvers.base import Settings, Solver
from hingeline.solvers.costs import is_small
from hingeline.solvers.newton.solver import Newton
from hingeline.solvers.tuning import Tuning

EXACT = 1e-13


def polish(certificate: Certificate, solver: Solver, tuning: Tuning) -> None:
    """Go on with Newton steps, if they cost less than the Python around them."""
    problem = certificate.problem
    if certificate.gap <= EXACT or not (is_small(problem, tuning) and tuning.polish):
        return
    if not isinstance(solver, Newton):
        problem.rows.reset_multipliers(1.0)
        solver = Newton(certificate, Settings(EXACT, tuning=tuning), certificate.model.copy())
    solver.aim_for(EXACT, tuning.polish_growth)
    for _ in range(tuning.polish_steps):
        if solver.phase.live:
            solver.step()
    solver.certify(final=True)
