"""``max_norm`` often does not bind, and the problem without it has quicker solvers.

Under a hard margin, only that problem can tell inseparable classes from too small a bound.
"""

from dataclasses import replace

import numpy as np

from hingeline.problem.certificate import Certificate
from hingeline.problem.problem import Problem
from hingeline.problem.separability import BOUND_ROUNDING, refuse_if_bound_too_small
from hingeline.solvers.base import Settings
from hingeline.solvers.choice import starts_with_coordinate, starts_with_interior
from hingeline.solvers.newton.finite import suits_finite_newton
from hingeline.solvers.run import Minimise, Run


def tries_unbounded(problem: Problem, settings: Settings) -> bool:
    if not problem.penalty.bounded:
        return False
    free = _unbounded(problem)
    return (
        problem.form.hard
        or starts_with_interior(free, settings)
        or starts_with_coordinate(free, settings)
        or suits_finite_newton(free, settings.tuning)
    )


def minimise_unbounded(
    run: Run, certificate: Certificate, start: np.ndarray | None, minimise: Minimise, bounded: Minimise
) -> str:
    problem, free = certificate.problem, certificate.of(_unbounded(certificate.problem))
    form, radius, blocks = problem.form, problem.penalty.max_norm, certificate.open_blocks()
    status = minimise(free, start)
    if form.hard:
        refuse_if_bound_too_small(problem, free.dual)
    lengths = np.linalg.norm(free.model[:, :-1], axis=1)
    fits = blocks & (form.per_block(lengths, np.maximum) <= radius * (1 + BOUND_ROUNDING * form.hard))
    certificate.dual[blocks], certificate.primal[fits] = free.dual[blocks], free.primal[fits]
    certificate.model[form.outputs_of(fits)] = free.model[form.outputs_of(fits)]
    if fits[blocks].all():
        return status
    start = free.model * (radius / np.maximum(lengths * (1 + 1e-15), radius))[:, None]
    problem.rows.reset_multipliers(1.0)
    certificate.update(start.copy(), blocks & ~fits)
    if certificate.closed or run.limit():
        return run.limit() or "converged"
    near = form.hard or lengths.max() < run.settings.tuning.near_bound * radius
    problem.rows.reset_multipliers(float(near))
    return bounded(certificate, start if near else None)


def _unbounded(problem: Problem) -> Problem:
    return replace(problem, penalty=problem.penalty._replace(max_norm=np.inf))
