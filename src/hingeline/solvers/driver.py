"""The way of one fit: take out what makes a problem hard, solve the rest, and certify the whole."""

from dataclasses import replace

import numpy as np

from hingeline.problem.certificate import Certificate
from hingeline.problem.constant import prefer_constant
from hingeline.problem.intercept import centre_intercepts
from hingeline.problem.problem import Problem
from hingeline.solvers.base import Settings
from hingeline.solvers.choice import choose_solver, preferring_interior, starts_with_interior
from hingeline.solvers.feature_subset import minimise_on_subsets, needs_subset
from hingeline.solvers.moderation import minimise_moderated
from hingeline.solvers.norm_bound import minimise_unbounded, tries_unbounded
from hingeline.solvers.report import Report
from hingeline.solvers.run import Run


def solve(
    problem: Problem, settings: Settings, start: np.ndarray | None = None
) -> tuple[Certificate, Report]:
    """Solve from zero, or from the model ``start`` and the multipliers that the rows hold."""
    plain = problem.penalty.quadratic and not (problem.form.hard or problem.outliers or len(problem.heavy))
    if problem.form.coupled and not (plain and settings.tuning.rival_lists):
        problem.keep_all_constraints()
    run = Run(Certificate(problem, settings.tol), settings)

    def minimise(certificate: Certificate, start: np.ndarray | None) -> str:
        problem = certificate.problem
        if problem.outliers and settings.tuning.moderation:
            return minimise_moderated(run, certificate, start, minimise)
        if tries_unbounded(problem, settings):
            return minimise_unbounded(run, certificate, start, minimise, on_all_rows)
        return on_all_rows(certificate, start)

    def on_all_rows(certificate: Certificate, start: np.ndarray | None) -> str:
        problem = certificate.problem
        if needs_subset(problem, settings.tuning) and not starts_with_interior(problem, run.settings):
            return minimise_on_subsets(run, certificate, start, directly)
        return directly(certificate, start)

    def directly(certificate: Certificate, start: np.ndarray | None) -> str:
        own = replace(run.settings, tol=certificate.tol, cancelled=run.out_of_time)
        solver = choose_solver(certificate, own, start)
        status = run.iterate(solver, certificate)
        if solver.name == "interior" and certificate is not run.certificate:
            run.settings = preferring_interior(certificate.problem, run.settings)
        if status == "converged" and certificate.problem.n_features == problem.n_features:
            centre_intercepts(certificate)
        return status

    status = minimise(run.certificate, start)
    prefer_constant(run.certificate)
    return run.certificate, run.report(status)
