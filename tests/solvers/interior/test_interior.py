"""The interior-point method alone: no other solver may finish its work."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning

from benchmarks.datasets import generated_text
from benchmarks.objective import objective
from benchmarks.soak.cases import draw
from hingeline import NotSeparableError
from tests.oracle import blobs, optimum
from tests.tuned import tuned

pytestmark = pytest.mark.filterwarnings("ignore::hingeline.errors.ConstantModelWarning")

ALONE = {"hand_over": False, "quick_interior_step": np.inf}
FORMS = [(2, "ovr"), (4, "ovr"), (4, "weston_watkins"), (4, "crammer_singer")]
SHAPES = {"tall": (50, 5, 1.0), "wide": (16, 40, 1.0), "sparse": (24, 900, 0.02)}


def check(X, y, weights=None, tuning=None, gap=1e-7, **options):
    model = tuned(ALONE | (tuning or {}), **options).fit(X, y, weights)
    value = objective(
        X, y, model.coef_, model.intercept_, np.ones(len(y)) if weights is None else weights, **options
    )
    assert model.report_.solver == "interior"
    assert model.gap_ <= gap
    assert value == pytest.approx(model.objective_, rel=1e-9)
    assert value == pytest.approx(optimum(X, y, weights, **options), rel=max(gap, 1e-6))
    return model


@pytest.mark.parametrize(("form", "shape"), [*product(FORMS, SHAPES)])
@pytest.mark.parametrize(("loss", "penalty"), [*product(["hinge", "squared_hinge"], ["l2", "l1"])])
def test_every_form_on_either_side(form, shape, loss, penalty):
    n_rows, n_features, density = SHAPES[shape]
    X, y = blobs(1, n_rows, n_features, form[0], spread=2.0, density=density)
    check(X, y, tuning={"active_set_start": False}, multi_class=form[1], loss=loss, penalty=penalty)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10**6),
    form=st.sampled_from(FORMS),
    shape=st.sampled_from(["tall", "wide"]),
    options=st.fixed_dictionaries(
        {
            "C": st.sampled_from([0.02, 1.0, 30.0]),
            "loss": st.sampled_from(["hinge", "squared_hinge"]),
            "delta": st.sampled_from([0.5, 1.0]),
            "penalty": st.sampled_from(["l2", "l2", "l1", "elasticnet"]),
            "max_norm": st.sampled_from([None, None, 0.4]),
            "fit_intercept": st.booleans(),
        }
    ),
)
def test_any_combination_of_options(seed, form, shape, options):
    X, y = blobs(seed, *SHAPES[shape][:2], form[0])
    weights = np.random.default_rng(seed).lognormal(size=len(y))
    check(X, y, weights, gap=1e-4 if options["max_norm"] else 1e-7, multi_class=form[1], **options)


@pytest.mark.parametrize(("form", "penalty"), [*product(FORMS[:3], ["l2", "l1"])])
def test_the_hard_margin_is_found_or_refused(form, penalty):
    options = {"C": np.inf, "multi_class": form[1], "penalty": penalty}
    check(*blobs(2, 16, 40, form[0]), **options)
    check(*blobs(2, 40, 8, form[0], spread=0.2), **options)
    with pytest.raises(NotSeparableError):
        tuned(ALONE, **options).fit(*blobs(2, 60, 2, form[0], spread=3.0))


@pytest.mark.parametrize("multi_class", ["ovr", "weston_watkins", "crammer_singer"])
def test_the_optimum_has_exact_zeros_on_raw_columns(multi_class):
    X, y = load_wine(return_X_y=True)
    model = check(X, y, multi_class=multi_class)
    assert_allclose(model.dual_coef_ @ X[model.support_], model.coef_, atol=1e-6)
    assert np.abs(model.dual_coef_).max(axis=0).min() > 1e-5
    sizes = np.abs(check(X, y, multi_class=multi_class, penalty="l1").coef_)
    assert 0 < np.count_nonzero(sizes) == np.count_nonzero(sizes > 1e-6) < sizes.size


@pytest.mark.parametrize("form", FORMS)
def test_weights_far_apart_and_large_columns_beside_text_take_few_steps(form):
    X, y = generated_text(60, 2000, form[0], 20)
    random = np.random.default_rng(0)
    X = sparse.hstack([X, 1e7 * random.lognormal(size=(60, 2))], "csr")
    for weights, penalty in product([None, 10 ** random.uniform(-5, 5, 60)], ["l2", "l1"]):
        model = tuned(ALONE, multi_class=form[1], penalty=penalty).fit(X, y, weights)
        assert model.converged_
        assert model.n_iter_ < 70


def test_updated_gram_matrices_reach_the_same_optimum():
    X, y = blobs(3, 400, 45, 3, spread=6.0)
    for multi_class in "ovr", "weston_watkins":
        assert check(X, y, C=0.01, loss="squared_hinge", multi_class=multi_class).n_iter_ < 10


@pytest.mark.parametrize("options", [{}, {"penalty": "l1"}, {"multi_class": "crammer_singer"}])
def test_a_warm_start_at_the_optimum_takes_one_step(options):
    X, y = blobs(4, 60, 5, 3)
    model = tuned(ALONE, warm_start=True, **options).fit(X, y)
    coef = model.coef_
    assert model.n_iter_ > 5
    assert model.fit(X, y).n_iter_ == 1
    assert_allclose(model.coef_, coef, atol=1e-9)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_a_fit_cut_short_has_true_bounds(loss):
    X, y = blobs(5, 80, 5, 3)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = tuned(ALONE, max_iter=2, loss=loss).fit(X, y)
    assert model.n_iter_ == 2
    assert model.report_.dual < optimum(X, y, loss=loss) < model.objective_ < np.inf


def test_verbose_changes_no_result():
    X, y = blobs(6, 80, 5, 3)
    assert np.array_equal(*(tuned(ALONE, verbose=verbose).fit(X, y).coef_ for verbose in (False, True)))


def test_a_slow_fit_hands_over_to_it_and_a_stalled_one_to_newton():
    X, y = generated_text(80, 300, 3, 10)
    model = tuned({"quick_interior_step": 0}, C=np.inf, penalty="l1", tol=1e-8).fit(X, y)
    assert model.report_.solver.endswith("+interior")
    assert model.converged_
    model = tuned({"interior_steps": 2}).fit(*blobs(7))
    assert model.report_.solver == "interior+newton"
    assert model.converged_


@pytest.mark.parametrize("seed", [647, 1656, 4539, 4963])
def test_rare_classes_and_huge_collinear_columns_under_l1(seed):
    case = draw(seed)
    assert tuned(ALONE, **case.options).fit(case.X, case.y, case.weights).converged_
