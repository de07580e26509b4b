"""Outlying cells, heavy columns and the constant optimum, for each solver."""

from itertools import product

import numpy as np
import pytest
from scipy import sparse

from benchmarks.datasets import generated_text
from benchmarks.objective import objective
from hingeline import LinearSVM, NotSeparableError
from hingeline.errors import ConstantModelWarning
from tests.backends.helpers import partitioned
from tests.oracle import blobs, optimum
from tests.tuned import ITERATIVE, tuned

RANDOM = np.random.default_rng(0)
GAUSSIAN = RANDOM.normal(size=(500, 5))
NOISY = GAUSSIAN[:, 0] + 0.3 * RANDOM.normal(size=500)
Y, HIGH, LOW = (NOISY > 0).astype(int), GAUSSIAN[:, 0].argmax(), GAUSSIAN[:, 0].argmin()
FORMS = [(2, "ovr"), (3, "ovr"), (3, "weston_watkins"), (3, "crammer_singer")]
ALONE = {**ITERATIVE, "hand_over": False}


def with_cells(value, *cells):
    X = GAUSSIAN.copy()
    for cell in cells:
        X[cell] = value
    return X


@pytest.mark.parametrize("options", [{}, {"loss": "squared_hinge"}, {"penalty": "l1"}])
@pytest.mark.parametrize("solver", ["auto", "newton"])
def test_a_huge_cell_on_the_right_side_changes_nothing(options, solver):
    best, steps = (
        optimum(GAUSSIAN, Y, **options),
        LinearSVM(solver=solver, **options).fit(GAUSSIAN, Y).n_iter_,
    )
    for value, store in product([1e7, 999999999, 1e17, 2.0**63, 3.4e38], [np.float32, sparse.csr_array]):
        model = LinearSVM(solver=solver, **options).fit(store(with_cells(value, (HIGH, 0))), Y)
        assert model.objective_ == pytest.approx(best, rel=1e-4)
        assert model.report_.dual <= best * (1 + 1e-6)
        assert model.n_iter_ <= 2 * steps + 10


@pytest.mark.parametrize("options", [{}, {"loss": "squared_hinge"}, {"penalty": "l1"}, {"max_norm": 0.1}])
@pytest.mark.parametrize("solver", ["auto", "newton", "dask"])
def test_a_huge_cell_on_the_wrong_side_costs_its_column(options, solver):
    best = optimum(np.delete(GAUSSIAN, LOW, 0)[:, 1:], np.delete(Y, LOW), **options)
    for value in 1e8, 3.4e38:
        X = with_cells(value, (LOW, 0))
        given = map(partitioned if solver == "dask" else np.asarray, (X, Y))
        model = LinearSVM(solver=solver.replace("dask", "auto"), **options).fit(*given)
        assert objective(X, Y, model.coef_, model.intercept_, **options) == pytest.approx(best, rel=1e-4)
        assert model.report_.dual <= best * (1 + 1e-6)


@pytest.mark.parametrize(("form", "loss"), [*product(FORMS, ["hinge", "squared_hinge"])])
@pytest.mark.parametrize(
    "cells", [[(LOW, 0)], [(LOW, 0), (HIGH, 0)], [(LOW, 0), (HIGH, 1)], [(LOW, j) for j in range(5)]]
)
def test_walls_and_their_conflicts_in_every_form(form, loss, cells):
    """Past 1e5, a cell's size hardly moves the optimum, and Clarabel can still find that one."""
    y, options = np.digitize(NOISY, [0] if form[0] == 2 else [0, 0.8]), {"multi_class": form[1], "loss": loss}
    best, X = optimum(with_cells(1e5, *cells), y, **options), with_cells(999999999, *cells)
    for solver in "auto", "newton":
        model = LinearSVM(solver=solver, **options).fit(X, y)
        assert objective(X, y, model.coef_, model.intercept_, **options) == pytest.approx(best, rel=2e-4)
        assert model.report_.dual <= best * (1 + 1e-4)


def test_a_fill_value_in_many_rows_of_one_class():
    rows = np.flatnonzero(GAUSSIAN[:, 0] > 1)
    best = optimum(np.delete(GAUSSIAN, rows, 0), np.delete(Y, rows))
    assert LinearSVM().fit(with_cells(1e20, (rows, 0)), Y).objective_ == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("value", [1e7, 1e17, 3.4e38])
@pytest.mark.parametrize("solver", ["auto", "newton"])
def test_a_hard_margin_with_a_huge_cell(value, solver):
    y, model = GAUSSIAN[:, 0] > 0, LinearSVM(np.inf, solver=solver)
    X = with_cells(value, (HIGH, 0))
    assert ((2 * y - 1) * model.fit(X, y).decision_function(X)).min() == pytest.approx(1, abs=1e-6)
    with pytest.raises(NotSeparableError):
        model.fit(with_cells(value, (LOW, 0)), y)


def test_newton_foresees_the_walls_of_many_classes():
    X, y = blobs(3, 2000, 4, 12)
    clean = tuned(ITERATIVE, solver="newton").fit(X, y).n_iter_
    X[0, 0] = X[1, 1] = 1e9
    assert tuned(ITERATIVE, solver="newton").fit(X, y).n_iter_ <= 1.5 * clean


def text_with_numbers(n_classes):
    """The text; it with a length, a year, a price and a timestamp; and a twin that Clarabel can solve."""
    X, y = generated_text(240, 400, n_classes, 20)
    random = np.random.default_rng(1)
    seconds = random.uniform(1.2e9, 1.7e9, 240)
    numbers = np.column_stack([np.diff(X.indptr), 1970 + seconds // 3.15e7, random.lognormal(4 + y), seconds])
    return X, sparse.hstack([X, numbers], "csr"), sparse.hstack([X, numbers / [1, 1, 1, 1e5]], "csr"), y


@pytest.mark.parametrize(("form", "loss"), [*product(FORMS, ["hinge", "squared_hinge"])])
@pytest.mark.parametrize(("penalty", "intercept"), [("l2", True), ("l2", False), ("elasticnet", True)])
def test_coordinate_ascent_alone_is_not_stalled_by_heavy_columns(form, loss, penalty, intercept):
    _, X, twin, y = text_with_numbers(form[0])
    options = {"multi_class": form[1], "loss": loss, "penalty": penalty, "fit_intercept": intercept}
    best = optimum(twin, y, **options)
    for data in X, X.toarray():
        model = tuned(ALONE, solver="coordinate", max_iter=40, **options).fit(data, y)
        assert model.report_.solver == "coordinate"
        assert objective(X, y, model.coef_, model.intercept_, **options) == pytest.approx(best, rel=1.1e-4)
        assert model.report_.dual <= best * (1 + 1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_heavy_columns_under_conjugate_gradients_and_on_dask(n_classes):
    _, X, twin, y = text_with_numbers(n_classes)
    model = tuned({**ALONE, "cholesky": False}).fit(partitioned(X), partitioned(y))
    assert model.objective_ == pytest.approx(optimum(twin, y), rel=1.1e-4)


@pytest.mark.parametrize("penalty", ["l2", "elasticnet"])
def test_a_warm_start_keeps_the_heavy_columns_weights(penalty):
    _, X, _, y = text_with_numbers(3)
    model = tuned(ALONE, solver="coordinate", warm_start=True, penalty=penalty, tol=1e-6).fit(X, y)
    assert model.set_params(tol=1e-4).fit(X, y).n_iter_ == 1


@pytest.mark.parametrize("n_classes", [2, 3])
def test_coordinate_ascent_alone_with_an_outlier_in_a_heavy_column(n_classes):
    _, X, _, y = text_with_numbers(n_classes)
    X[0, 402] = 999999999
    expected = LinearSVM().fit(X, y).objective_
    assert tuned(ALONE, solver="coordinate").fit(X, y).objective_ == pytest.approx(expected, rel=1.1e-4)


@pytest.mark.parametrize("max_norm", [1000.0, 5.0, 0.5])
def test_a_norm_bound_is_tried_without_first(max_norm):
    X, _, _, y = text_with_numbers(3)
    model = tuned(ITERATIVE, solver="coordinate", max_norm=max_norm).fit(X, y)
    assert model.objective_ == pytest.approx(optimum(X, y, max_norm=max_norm), rel=1e-4)
    assert model.report_.solver == ("coordinate" if max_norm == 1000 else "coordinate+newton")
    assert np.linalg.norm(model.coef_, axis=1).max() <= max_norm


@pytest.mark.parametrize("solver", ["auto", "newton", "coordinate"])
@pytest.mark.parametrize(("n_classes", "form"), FORMS)
def test_a_constant_optimum_is_exactly_zero_and_warns_once(solver, n_classes, form):
    counts = [9, 1, 6, 4] if n_classes == 2 else [20, 1, 12, 2, 1, 1]
    x, y = (
        np.repeat([0.0, 0, 1, 1, 0, 1][: len(counts)], counts)[:, None],
        np.repeat([0, 1, 0, 1, 2, 2][: len(counts)], counts),
    )
    with pytest.warns(ConstantModelWarning, match='loss="squared_hinge", or class_weight') as caught:
        model = LinearSVM(solver=solver, multi_class=form).fit(x, y)
    assert len(caught) == 1
    assert not model.coef_.any()
    assert model.objective_ == pytest.approx(optimum(x, y, multi_class=form))
    assert model.objective_ == pytest.approx(objective(x, y, model.coef_, model.intercept_, multi_class=form))


@pytest.mark.filterwarnings("error")
def test_small_weights_that_are_optimal_stay():
    X, y = blobs(0, 2000, 3)
    assert LinearSVM(1e-7, solver="newton").fit(X, y).coef_.all()


@pytest.mark.parametrize("max_iter", [1, 2, 3])
def test_the_limits_and_the_count_cover_every_stage(max_iter):
    with pytest.warns(UserWarning, match="Raise max_iter.$"):
        model = LinearSVM(max_iter=max_iter, max_norm=0.1).fit(with_cells(1e9, (LOW, 0)), Y)
    assert model.n_iter_ == max_iter
    assert np.linalg.norm(model.coef_) <= 0.1
