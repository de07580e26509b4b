"""Solve with the outlying cells moderated (problem/outliers.py), and certify on the true ones.

The answer is off by about one part in the moderated size. If that is too much, the size grows.
"""

from dataclasses import replace

import numpy as np

from hingeline.problem.certificate import Certificate
from hingeline.problem.columns import measure
from hingeline.problem.outliers import OUTLYING, Outliers
from hingeline.problem.problem import Problem
from hingeline.problem.repair import repaired
from hingeline.problem.walls import Walls
from hingeline.solvers.run import Minimise, Run

_LIGHT = 0.01  # of the mean weight
_IDLE = 0.03  # of the size at which a column's values start to outweigh the penalty
_FELT = 0.03  # of the error in one column of A' alpha that would use up the tolerance


def minimise_moderated(
    run: Run, certificate: Certificate, start: np.ndarray | None, minimise: Minimise
) -> str:
    problem, outliers, status = certificate.problem, certificate.problem.outliers, "precision"
    assert outliers is not None
    tuning, rows, tried = run.settings.tuning, problem.rows, np.empty(0)
    extra = _allowances(problem, outliers)
    for size, spread in [*tuning.moderations, (np.inf, 1.0)]:
        moderation, blocks = outliers.moderation(size * extra, spread), certificate.open_blocks()
        if len(tried) and (moderation < 2 * tried).all() and size < np.inf:
            continue
        outliers.moderate(rows, tried := moderation)
        try:
            part = certificate.of(_moderated(problem, size * spread * extra.max()))
            part.tol *= tuning.moderated_share
            rows.swap_certified()
            status = minimise(part, start)
            rows.reset_multipliers(1.0)
            rows.swap_certified()
            _carry_back(certificate, part, Walls(problem, outliers, moderation), blocks)
        finally:
            outliers.moderate(rows, 1.0)
        run.record(certificate)
        if certificate.closed or run.limit():
            break
        start = part.model
    return run.limit() or ("precision" if status == "converged" else status)


def _allowances(problem: Problem, outliers: Outliers) -> np.ndarray:
    """How much larger each row's cells must stay, if the row is light or the column too small to matter."""
    loss, typical = problem.form.C * problem.total_weight, outliers.limit[outliers.largest[1]] / OUTLYING
    idle = _IDLE * max(problem.penalty.l1 / loss, (problem.penalty.l2 / loss) ** 0.5)
    return np.maximum(_LIGHT * problem.row_weight / outliers.weights, 1.0) * np.maximum(idle / typical, 1.0)


def _moderated(problem: Problem, size: float) -> Problem:
    """Where moderating did not do, the cells pin their columns' weights, and so are those columns' scale."""
    assert problem.outliers is not None
    moments, limit = problem.column_moments(), problem.outliers.limit
    largest = np.minimum(moments.largest, limit * max(size / OUTLYING, 1.0))
    moments = measure(problem.rows, problem.total_weight) if size == np.inf else moments
    moments = moments._replace(largest=largest)
    return replace(problem, outliers=None, outlying_rows=problem.outliers.rows, moments=moments)


def _carry_back(certificate: Certificate, part: Certificate, walls: Walls, blocks: np.ndarray) -> None:
    """From the moderated problem's model and multipliers, which the rows hold, to the true one's."""
    problem, outliers = certificate.problem, walls.outliers
    form, rows = problem.form, problem.rows
    outputs, alpha = form.outputs_of(blocks), np.hstack(rows.multipliers_of(outliers.rows))
    true = np.where(form.per_output(blocks)[:, None], walls.true_multipliers(alpha), alpha)
    changed, target = np.nonzero(true != alpha), np.empty(0)
    columns = _disturbed(part, ((alpha - true) * outliers.weights).sum(axis=1))
    if len(columns) or (true > alpha * walls.moderation)[outputs].any():  # or else some walls conflict
        columns, ones = np.union1d(columns, outliers.columns), np.ones((form.n_outputs, len(problem.classes)))
        target = rows.exact_sums(outputs, ones, columns).At_alpha[:, :-1]
    outliers.moderate(rows, 1.0)
    rows.set_multipliers(changed[0], outliers.rows[changed[1]], true[changed])
    with repaired(problem, outputs, columns, target):
        for model in walls.true_models(part.model):
            certificate.update(model, blocks & certificate.open_blocks())
            if certificate.closed or not certificate.open_blocks().any():
                break
    if len(columns) and certificate.open_blocks().any():  # with few free multipliers a repair may do harm
        certificate.update(certificate.model.copy(), certificate.open_blocks())
    rows.set_multipliers(changed[0], outliers.rows[changed[1]], alpha[changed])


def _disturbed(part: Certificate, removed: np.ndarray) -> np.ndarray:
    """The columns in which the bound would feel it if each output's multipliers lost this much."""
    problem, penalty = part.problem, part.problem.penalty
    felt = np.maximum(penalty.l1 * part.tol, np.sqrt(penalty.l2 * part.tol * part.dual))
    shares = problem.form.per_block(removed) / np.maximum(felt, np.finfo(np.float64).tiny)
    return np.flatnonzero(np.sqrt(problem.column_moments().mean_square) * shares.max() > _FELT)
