"""Which way a label takes, and one-vs-rest as many labels."""

import pickle
import tracemalloc
from itertools import chain

import numpy as np
import pytest
from scipy import sparse

from hingeline import LinearSVM, MultiLabelSVM
from hingeline.estimators.cross_validation import CrossValidation
from hingeline.estimators.folds import make_folds
from hingeline.label_training import suits_panels
from hingeline.training import Arrays, Objective, Settings, Tuning
from tests.oracle import optimum
from tests.tagged import objectives, tagged
from tests.tuned import tuned

pytestmark = pytest.mark.filterwarnings("ignore:.*constant")
ANY_SIZE = {"matrix_budget": 1}


@pytest.mark.parametrize("loss", ["squared_hinge", "hinge"])
@pytest.mark.parametrize(
    "options",
    [{"penalty": "l1"}, {"penalty": "elasticnet", "l1_ratio": 0.3}, {"max_norm": 0.7}, {"solver": "newton"}],
)
def test_other_options_reach_the_optimum_through_the_general_solvers(loss, options):
    X, Y = tagged(0, n_labels=3)
    weights = np.random.default_rng(0).random(len(Y))
    model = MultiLabelSVM(C=4, loss=loss, **options).fit(X, Y, weights)
    assert "panels" not in model.report_.solver
    best = [optimum(X, y, weights, C=4, loss=loss, **options) for y in Y.T]
    np.testing.assert_allclose(objectives(model, X, Y, weights), best, rtol=1.01e-4)
    assert model.objective_ == pytest.approx(objectives(model, X, Y, weights).sum(), rel=1e-9)


def test_standardising_follows_each_labels_weights():
    X, Y = tagged(1, n_labels=3, density=1)
    X = X * np.geomspace(1e-2, 1e3, X.shape[1])
    options = {"standardize": True, "class_weight": "balanced", "loss": "squared_hinge", "tol": 1e-9}
    model, alone = MultiLabelSVM(**options).fit(X, Y), [LinearSVM(**options).fit(X, y) for y in Y.T]
    assert model.objective_ == pytest.approx(sum(each.objective_ for each in alone), rel=1e-8)
    np.testing.assert_allclose(model.coef_, np.vstack([each.coef_ for each in alone]), rtol=1e-4)
    # Dropping only the least weight must be priced in standardised units too.
    pruned = MultiLabelSVM(**options, prune=np.abs(model.coef_).min() * 1.01).fit(X, Y).densify()
    k = int((pruned.coef_ == 0).any(axis=1).argmax())
    weights = 0.5 / np.where(Y[:, k], Y[:, k].mean(), 1 - Y[:, k].mean())
    loss = weights @ np.maximum(1 - (2 * Y[:, k] - 1) * pruned.decision_function(X)[:, k], 0) ** 2
    cost = loss + 0.5 * ((pruned.coef_[k] * alone[k].scale_) ** 2).sum() - alone[k].objective_
    assert pruned.objective_ == pytest.approx(model.objective_ + cost, rel=1e-8)


def test_slow_panels_hand_their_labels_over():
    X, Y = tagged(2, n_labels=4)
    model = MultiLabelSVM(C=10, solver="coordinate", tol=1e-6)
    model.tuning = Tuning(label_rounds=1, round_passes=1)
    model.fit(X, Y)
    assert model.report_.solver.startswith("panels+")
    best = [optimum(X, y, C=10, loss="squared_hinge") for y in Y.T]
    np.testing.assert_allclose(objectives(model, X, Y), best, rtol=1.01e-6)


@pytest.mark.parametrize(
    ("extra", "starts_in_panels"),
    [
        (np.random.default_rng(0).normal(1000, 300, (200, 1)), False),
        (np.random.default_rng(0).random((200, 1)), True),
        (1e9 * np.eye(200, 1), True),
        (1e45 * np.eye(200, 1), True),  # past float32
    ],
)
def test_badly_scaled_data_does_not_stall(extra, starts_in_panels):
    X, Y = tagged(3, n_rows=200, n_features=400, n_labels=17, density=0.05)
    X = sparse.hstack([X, sparse.csr_array(extra)], format="csr")
    model = MultiLabelSVM().fit(X, Y)
    assert model.report_.solver.startswith("panels") == starts_in_panels
    assert model.objective_ == pytest.approx(objectives(model, X, Y).sum(), rel=1e-9)
    assert model.gap_ <= 1e-4
    alone = [LinearSVM(loss="squared_hinge", tol=1e-6).fit(X, y).objective_ for y in Y.T[:3]]
    np.testing.assert_allclose(objectives(model, X, Y)[:3], alone, rtol=1.02e-4)


def many_classes(n_rows=240, n_classes=40, n_features=150):
    random = np.random.default_rng(0)
    y = random.permutation(np.arange(n_rows) % n_classes)
    centres, noise = (
        sparse.random_array((n, n_features), density=0.05, rng=n).tocsr() for n in (n_classes, n_rows)
    )
    return (0.4 * (centres[y] + noise)).tocsr(), y


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("loss", ["squared_hinge", "hinge"])
def test_one_vs_rest_in_panels_has_the_same_optimum_and_valid_multipliers(loss, fit_intercept):
    X, y = many_classes()
    weights = np.random.default_rng(1).integers(1, 3, len(y)) * (np.arange(len(y)) != 7)
    options = {"multi_class": "ovr", "loss": loss, "fit_intercept": fit_intercept, "C": 0.7}
    model, general = tuned(ANY_SIZE, **options).fit(X, y, weights), LinearSVM(**options).fit(X, y, weights)
    assert model.report_.solver == "panels" != general.report_.solver
    assert model.objective_ == pytest.approx(general.objective_, rel=1e-4)
    assert model.report_.history[-1].gap == model.gap_ <= 1e-4
    assert 7 not in model.support_
    signed, u = model.dual_coef_, weights[model.support_]
    alpha = signed * np.where(y[model.support_] == np.arange(40)[:, None], 1, -1)
    assert alpha.min() >= 0
    assert loss != "hinge" or (alpha <= 0.7 * u * (1 + 1e-15)).all()
    assert not fit_intercept or np.abs(signed.sum(axis=1)).max() < 1e-12
    softness = (alpha**2 / u).sum() / (4 * 0.7) if loss == "squared_hinge" else 0
    dual = alpha.sum() - softness - 0.5 * ((signed @ X[model.support_]) ** 2).sum()
    assert dual == pytest.approx(model.report_.dual, rel=1e-10)


@pytest.mark.parametrize("first", [ANY_SIZE, {}])
def test_one_vs_rest_starts_warm_from_either_path(first):
    X, y = many_classes()
    model = tuned(first, multi_class="ovr", loss="squared_hinge", warm_start=True, tol=1e-7).fit(X, y)
    model = pickle.loads(pickle.dumps(model)).set_params(tol=1e-4, max_iter=1)
    model.tuning = Tuning(**ANY_SIZE, round_passes=1)  # a cold start cannot converge in so few sweeps
    assert model.fit(X, y).gap_ < 1e-5
    model.tuning, model.max_iter = Tuning(**ANY_SIZE), None
    cold = LinearSVM(0.1, multi_class="ovr").fit(X, y)
    assert model.set_params(C=0.1, loss="hinge").fit(X, y).objective_ == pytest.approx(
        cold.objective_, rel=1e-4
    )


def test_one_vs_rest_leaves_heavy_columns_to_the_general_solver():
    X, y = many_classes()
    X = sparse.hstack([X, sparse.csr_array(np.arange(1900.0, 2140)[:, None])], format="csr")
    assert not suits_panels(
        Objective(multi_class="ovr", fit_intercept=False),
        Arrays(X, y.astype(np.int32), np.ones(len(y)), np.arange(40)),
        Settings(tuning=Tuning(**ANY_SIZE)),
    )


def test_many_classes_need_no_array_of_classes_by_rows():
    X, y = many_classes(4000, 800, 300)
    model = LinearSVM(multi_class="ovr", loss="squared_hinge", n_jobs=1).fit(X, y)
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * 8 * 4000 * 800


def test_folds_of_many_classes_take_the_panels_and_reach_the_same_optima():
    X, y = many_classes()
    data = Arrays(X, y.astype(np.int32), np.ones(len(y)), np.arange(40))
    path = [Objective(C, loss, multi_class="ovr") for loss in ("hinge", "squared_hinge") for C in (0.5, 2.0)]
    panels, general = (
        CrossValidation(
            data, make_folds(2, data, 0), Settings(solver="coordinate", tuning=Tuning(**changes))
        ).run(path, lambda held: held.solution.report)
        for changes in (ANY_SIZE, {})
    )
    for found, expected in zip(chain(*panels), chain(*general), strict=True):
        assert "panels" in found.solver
        assert "panels" not in expected.solver
        assert found.primal == pytest.approx(expected.primal, rel=1.01e-4)
