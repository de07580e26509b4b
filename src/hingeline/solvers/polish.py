"""Make a small problem's solution exact: a gap of 1e-4 leaves the weights right to two digits only."""

from hingeline.problem.certificate import Certificate
from hingeline.problem.warm_start import restore_certified
from hingeline.solvers.base import Solver
from hingeline.solvers.newton.costs import is_small
from hingeline.solvers.newton.solver import Newton

EXACT = 1e-13
_GROWTH = 10.0  # most active constraints are known by now, so the stiffness may grow faster
_MOST_STEPS = 30


def polish(certificate: Certificate, solver: Solver) -> None:
    """Go on with Newton steps, if they cost less than the Python around them."""
    problem = certificate.problem
    if certificate.gap <= EXACT or not is_small(problem):
        return
    if not isinstance(solver, Newton):
        restore_certified(problem)
        solver = Newton(certificate, EXACT, certificate.model.copy(), bool)
    solver.aim_for(EXACT, _GROWTH)
    for _ in range(_MOST_STEPS):
        if solver.live:
            solver.step()
    solver.certify(final=True)
