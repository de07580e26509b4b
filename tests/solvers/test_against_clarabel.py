"""Every solver on every form, judged by objective value, with the gap recomputed here."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from benchmarks.objective import objective
from hingeline import LinearSVM
from hingeline.problem.certificate import Certificate
from hingeline.training import Arrays, Objective, Settings, Tuning, session
from tests.oracle import blobs, optimum
from tests.tuned import ITERATIVE, tuned

FORMS = [(2, "ovr"), (4, "ovr"), (4, "weston_watkins"), (4, "crammer_singer")]
LOSSES = ["hinge", "squared_hinge"]
PRECONDITIONERS = ["jacobi", "block_jacobi", "woodbury"]
PACKED = {"cholesky": False, "packed_entries": (0, np.inf)}


def check(X, y, weights=None, *, best=None, tuning=None, **options):
    model = tuned(ITERATIVE | (tuning or {}), **options).fit(X, y, weights)
    best = optimum(X, y, weights, **options) if best is None else best
    weights = np.ones(len(y)) if weights is None else weights
    kept = weights > 0
    value = objective(X[kept], y[kept], model.coef_, model.intercept_, weights[kept], **options)
    assert model.objective_ == pytest.approx(value, rel=1e-9)
    assert model.report_.dual <= best * (1 + 1e-7)
    assert (value - best) / value <= model.gap_ + 1e-7
    assert model.converged_ == (model.gap_ <= model.tol)
    return model


@pytest.mark.parametrize(("form", "loss", "intercept"), [*product(FORMS, LOSSES, [True, False])])
def test_both_solvers_on_both_storages(form, loss, intercept):
    X, y = blobs(0, 90, 12, form[0], spread=2.0, density=0.5)
    weights = np.random.default_rng(1).integers(4, size=90) * 0.5
    options = {"C": 0.3, "delta": 1.5, "loss": loss, "multi_class": form[1], "fit_intercept": intercept}
    best = optimum(X, y, weights, **options)
    for data, name in product([X, X.toarray()], ["newton", "coordinate"]):
        assert check(data, y, weights, best=best, solver=name, tol=1e-7, **options).report_.solver == name


@pytest.mark.parametrize(("form", "loss"), [*product(FORMS, LOSSES)])
@pytest.mark.parametrize("name", ["newton", "coordinate"])
@pytest.mark.parametrize("options", [{"penalty": "l1"}, {"penalty": "elasticnet"}, {"C": np.inf}])
def test_each_solver_with_no_other_to_hand_over_to(form, loss, name, options):
    X, y = blobs(3, 60, 70, form[0], spread=2.0, density=0.3)
    options = {"C": 0.5, "loss": loss, "multi_class": form[1], "solver": name, "tol": 1e-3, **options}
    model = check(X, y, tuning={"hand_over": False}, **options)
    assert model.converged_
    assert model.report_.solver == name


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10**6),
    form=st.sampled_from(FORMS),
    density=st.sampled_from([1.0, 0.5]),
    options=st.fixed_dictionaries(
        {
            "C": st.sampled_from([0.02, 1.0, 30.0]),
            "loss": st.sampled_from(LOSSES),
            "delta": st.sampled_from([0.5, 1.0]),
            "penalty": st.sampled_from(["l2", "l1", "elasticnet"]),
            "l1_ratio": st.sampled_from([0.0, 0.3, 0.95, 1.0]),
            "max_norm": st.sampled_from([None, 0.4]),
            "fit_intercept": st.booleans(),
            "solver": st.sampled_from(["auto", "newton", "coordinate"]),
        }
    ),
)
def test_any_combination_of_options(seed, form, density, options):
    X, y = blobs(seed, 40, 6, form[0], density=density)
    weights = np.random.default_rng(seed).lognormal(size=40)
    check(X, y, weights, multi_class=form[1], **options)


@pytest.mark.parametrize("kind", PRECONDITIONERS)
@pytest.mark.parametrize("form", FORMS)
def test_conjugate_gradients_with_each_preconditioner(form, kind):
    tuning = {"cholesky": False} | {name: name == kind for name in PRECONDITIONERS}
    X, y = blobs(2, 70, 10, form[0], spread=2.0, density=0.6)
    check(X, y, multi_class=form[1], solver="newton", penalty="elasticnet", max_norm=0.5, tuning=tuning)
    check(X.toarray(), y, multi_class=form[1], solver="newton", tuning=tuning)


@pytest.mark.parametrize("form", FORMS)
def test_tall_data_start_on_a_sample_and_prune(form):
    X, y = blobs(3, 400, 4, form[0], spread=1.5)
    best = optimum(X, y, np.full(400, 150.0), C=0.01, multi_class=form[1])
    check(np.tile(X, (150, 1)), np.tile(y, 150), best=best, C=0.01, multi_class=form[1], solver="newton")


@pytest.mark.parametrize(
    ("n_classes", "C", "loss"), [(2, 1.0, "hinge"), (3, 1.0, "squared_hinge"), (2, np.inf, "hinge")]
)
def test_l1_on_a_growing_subset_of_features(n_classes, C, loss):
    X, y = blobs(4, 40, 200, n_classes, spread=4.0, density=0.3)
    model = check(X, y, C=C, loss=loss, penalty="l1", tuning={"subset_fewest": 5})
    assert len(model.report_.history) > 1
    assert 0 < np.count_nonzero(model.coef_) <= 40 * (n_classes - 1)


def test_threads_share_the_sweeps_over_wide_sparse_rows():
    X = sparse.random_array((4000, 8000), density=0.01, format="csr", rng=0) / 5
    y = (X @ np.random.default_rng(0).normal(size=8000) > 0).astype(int)
    one, two, again = (LinearSVM(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2, 2))
    assert two.report_.solver == "coordinate"
    assert objective(X, y, two.coef_, two.intercept_) == pytest.approx(one.objective_, rel=1e-4)
    assert np.array_equal(two.coef_, again.coef_)


def test_a_slow_coordinate_fit_hands_over():
    X, y = blobs(5, 150, 400, spread=20.0)
    X[:, :60] *= np.logspace(2, 5, 60)
    assert (
        check(X, y, tuning={"heavy_columns": False, "joint_step": False}).report_.solver
        == "coordinate+newton"
    )


@pytest.mark.parametrize(
    ("name", "form", "penalty"), [*product(["newton", "coordinate"], FORMS, ["l2", "l1"])]
)
def test_the_gap_holds_when_a_fit_is_cut_short(name, form, penalty):
    X, y = blobs(6, 80, 5, form[0], spread=2.0)
    X = X * [1, 1, 30, 1e3, 0.01]
    options = {"multi_class": form[1], "penalty": penalty, "solver": name, "tol": 1e-9}
    best = optimum(X, y, **options)
    for max_iter in 1, 2, 4:
        with pytest.warns(ConvergenceWarning, match="limit on iterations"):
            check(X, y, best=best, max_iter=max_iter, **options)


@pytest.mark.parametrize(("form", "penalty"), [*product(FORMS, ["l2", "l1", "elasticnet"])])
def test_hard_margin(form, penalty):
    X, y = blobs(7, 40, 12, form[0], spread=0.4)
    check(X, y, C=np.inf, multi_class=form[1], penalty=penalty)


def test_a_hard_margin_against_an_active_norm_bound():
    X, y = blobs(8, 30, 12, spread=0.8)
    free = LinearSVM(np.inf, penalty="l1").fit(X, y)
    bound = (np.linalg.norm(free.coef_) + np.linalg.norm(LinearSVM(np.inf).fit(X, y).coef_)) / 2
    model = check(X, y, C=np.inf, penalty="l1", max_norm=bound)
    assert model.objective_ > free.objective_
    assert np.linalg.norm(model.coef_) <= bound


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_long_rounds_with_momentum_and_averaging(form, penalty):
    X, y = blobs(5, 80, 30, form[0], spread=0.7, density=0.4)
    X, y = sparse.vstack([X, X[:3]], "csr"), np.append(y, (y[:3] + 1) % form[0])  # rows that contradict
    assert check(
        X,
        y,
        C=30.0,
        multi_class=form[1],
        penalty=penalty,
        solver="coordinate",
        tuning={"call_work": 0.0},
    ).converged_


@pytest.mark.parametrize("form", FORMS)
def test_a_rescaled_model_has_the_objective_that_is_reported(form):
    X, y = blobs(6, 60, 40, form[0], density=0.4)
    X, y = sparse.vstack([X, X[:1]], "csr"), np.append(y, (y[0] + 1) % form[0])
    problem_options = {"C": 100.0, "multi_class": form[1]}
    model = LinearSVM(tol=1e-9, **problem_options).fit(X, y)
    short = 0.999 * np.column_stack([model.coef_, model.intercept_])
    data = Arrays(X, y.astype(np.int32), np.ones(61), model.classes_)
    with session(Objective(**problem_options), data, Settings(tuning=Tuning(**ITERATIVE))) as opened:
        certificate = Certificate(opened.problem, 1e-4)
        certificate.update(short, np.ones(len(certificate.primal), bool), rescaling=True)
    found, before = (
        objective(X, y, each[:, :-1], each[:, -1], **problem_options) for each in (certificate.model, short)
    )
    assert certificate.primal.sum() == pytest.approx(found, rel=1e-10)
    assert found - model.objective_ < 0.2 * (before - model.objective_)


@pytest.mark.parametrize("most_steps", [1, 25])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_finite_newton_warm_on_two_threads_and_handing_over(n_classes, most_steps):
    X, y = blobs(7, 200, 5, n_classes, spread=2.0)
    weights, options = np.arange(200) % 3 * 1.0, {"loss": "squared_hinge", "multi_class": "ovr"}
    model = tuned({"finite_steps": most_steps}, warm_start=True, n_jobs=2, **options)
    histories = []
    for C in 0.001, 0.01:
        model.set_params(C=C).fit(np.tile(X, (400, 1)), np.tile(y, 400), np.tile(weights, 400))
        assert model.objective_ == pytest.approx(optimum(X, y, 400 * weights, C=C, **options), rel=1e-4)
        histories.append(len(model.report_.history))
    assert (max(histories) == 1) == (most_steps == 25)


@pytest.mark.parametrize(("penalty", "intercept"), [*product(["l1", "elasticnet"], [True, False])])
def test_finite_newton_under_l1_with_collinear_columns(penalty, intercept):
    X, y = blobs(8, 600, 6, 3, spread=2.0)
    one_hot = np.eye(4)[np.digitize(X[:, :3], [-1, 0, 1])].reshape(600, 12)
    X = np.column_stack([one_hot, X[:, 3:] * [1, 1e3, 1e-6], np.zeros(600)])
    options = {"loss": "squared_hinge", "multi_class": "ovr", "fit_intercept": intercept}
    model = check(X, y, penalty=penalty, solver="newton", **options)
    assert len(model.report_.history) == 1
    assert not model.coef_[:, -2:].any()


@pytest.mark.parametrize(("form", "loss"), [*product(FORMS[:3], LOSSES)])
@pytest.mark.parametrize("factored", [True, False])
def test_a_float32_hessian_reaches_the_float64_optimum(form, loss, factored):
    X, y = blobs(9, 200, 40, form[0], spread=5.0)
    check(
        X + 3,
        y,
        C=0.1,
        loss=loss,
        multi_class=form[1],
        solver="newton",
        tol=1e-9,
        tuning={} if factored else PACKED,
    )


def test_a_norm_bound_that_is_not_reached_costs_no_steps():
    random = np.random.default_rng(0)
    X, y = 1000 * random.normal(size=(600, 60)), np.arange(600) % 3
    options = {"C": 70.0, "loss": "squared_hinge", "multi_class": "crammer_singer", "penalty": "l1"}
    free, bounded = (LinearSVM(max_norm=bound, **options).fit(X, y) for bound in (None, 20.0))
    assert bounded.objective_ == pytest.approx(free.objective_, rel=1e-4)
    assert bounded.n_iter_ <= 2 * free.n_iter_


@pytest.mark.parametrize("form", FORMS[2:])
@pytest.mark.parametrize("tiny", [1e-30, 1e-310])
def test_rows_of_tiny_weight_change_nothing(form, tiny):
    X, y = blobs(10, 60, 8, form[0], spread=2.0)
    weights, options = (
        np.where(np.arange(60) < 10, tiny, 1.0),
        {"loss": "squared_hinge", "multi_class": form[1]},
    )
    check(X, y, weights, best=optimum(X[10:], y[10:], **options), solver="coordinate", **options)


def test_a_row_past_float32s_range_is_not_packed():
    X, y = blobs(11, 200, 40, spread=5.0)
    X[0] *= 1e40
    weights = np.append(1e-80, np.ones(199))
    assert tuned(PACKED, loss="squared_hinge", solver="newton", max_iter=100).fit(X, y, weights).converged_


@pytest.mark.parametrize("device", [name for name, value in vars(Tuning()).items() if value is True])
def test_no_device_is_needed_for_the_right_answer(device):
    X, y = blobs(12, 80, 30, 3, spread=2.0, density=0.4)
    for solver in "newton", "coordinate":
        tuning = {"call_work": 0.0, "sample_fewest": 10, device: False}
        assert check(X, y, C=3.0, multi_class="ovr", solver=solver, tuning=tuning).converged_
