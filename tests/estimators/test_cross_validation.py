import signal
import threading
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris, make_classification
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    StratifiedKFold,
)
from sklearn.utils.estimator_checks import parametrize_with_checks

import hingeline
from hingeline import LinearSVM, LinearSVMCV, threads, training
from hingeline.estimators.calibration import fit_temperature
from hingeline.estimators.folds import make_folds, sample, time_folds
from hingeline.solvers.driver import solve
from hingeline.training import Arrays

CS = [0.001, 0.03, 1.0]


def table(classes=3, rows=120, seed=0):
    return make_classification(rows, 6, n_informative=4, n_classes=classes, flip_y=0.05, random_state=seed)


def sized(*sizes):
    y = np.repeat(list("abcd")[: len(sizes)], sizes)
    centres = 4 * np.eye(len(sizes)).repeat(sizes, axis=0)
    return centres + np.random.default_rng(0).normal(size=centres.shape), y


@pytest.fixture
def threaded(monkeypatch):
    """Small problems use threads too."""
    monkeypatch.setattr(threads, "PARALLEL_WORK", 0)


@parametrize_with_checks([LinearSVMCV(Cs=2, cv=2, tol=1e-9, probability=True)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("classes", "search", "options"),
    [
        (3, {"scoring": "accuracy"}, {}),
        (2, {"scoring": "roc_auc", "cv": 3}, {"loss": "squared_hinge", "standardize": True}),
        (3, {"scoring": "f1_macro", "cv": ShuffleSplit(2, random_state=0)}, {"multi_class": "ovr"}),
        (2, {"scoring": lambda model, X, y: -model.C * model.margin_, "cv": 2}, {"class_weight": {0: 3}}),
        (
            3,
            {"scoring": "accuracy", "cv": [(np.arange(200) % 80, np.arange(120) >= 80)]},
            {"penalty": "elasticnet"},
        ),
    ],
)
def test_equals_a_grid_search(classes, search, options):
    X, y = table(classes)
    options = {"loss": "squared_hinge", "tol": 1e-8, **options}
    ours = LinearSVMCV(CS[::-1], **search, **options).fit(X, y)
    if isinstance(count := search.get("cv", 5), int):
        search = search | {"cv": StratifiedKFold(count, shuffle=True, random_state=0)}
    grid = GridSearchCV(LinearSVM(**options), {"C": CS}, **search).fit(X, y)
    expected = [grid.cv_results_[f"split{fold}_test_score"] for fold in range(grid.n_splits_)]
    assert_array_equal(ours.Cs_, CS)
    assert_allclose(ours.scores_, expected, rtol=1e-3)
    assert grid.best_params_["C"] == ours.C_
    assert_allclose(ours.coef_, grid.best_estimator_.coef_, atol=1e-9)


def test_the_default_score_is_the_mean_of_accuracy_and_auc():
    X, y = table(2)
    scores = {
        scoring: LinearSVMCV(CS, scoring=scoring, loss="squared_hinge").fit(X, y).scores_
        for scoring in (None, "accuracy", "roc_auc")
    }
    assert_allclose(scores[None], (scores["accuracy"] + scores["roc_auc"]) / 2)


@pytest.mark.parametrize("classes", [2, 3])
def test_auto_takes_the_better_loss(classes):
    X, y = table(classes, seed=2)
    each = [LinearSVMCV(CS, loss=loss).fit(X, y) for loss in ("squared_hinge", "hinge")]
    both, best = LinearSVMCV(CS).fit(X, y), max(each, key=lambda model: model.best_score_)
    assert (both.loss_, both.C_, both.best_score_) == (best.loss, best.C_, best.best_score_)
    assert both.best_score_ == pytest.approx(both.scores_.mean(axis=0).max())
    assert_allclose(both.coef_, LinearSVM(both.C_, loss=both.loss_).fit(X, y).coef_)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(6))
def test_ranks_rows_where_the_hinge_is_constant(seed):
    X, y = np.repeat([[0.0], [1]], 10, axis=0), np.repeat([0, 1, 0, 1], [9, 1, 6, 4])
    low, high = LinearSVMCV(random_state=seed).fit(X, y).decision_function([[0], [1]])
    assert high > low


def test_imbalanced_classes_are_ranked_without_giving_up_accuracy():
    X, y = make_classification(1500, 8, weights=[0.9], class_sep=0.8, random_state=1)
    model, textbook = LinearSVMCV(cv=3).fit(X, y), LinearSVM(loss="squared_hinge").fit(X, y)
    assert model.score(X, y) > max(textbook.score(X, y) - 0.005, np.mean(y == 0) + 0.01)
    areas = [roc_auc_score(y, each.decision_function(X)) for each in (model, textbook)]
    assert areas[0] > areas[1] - 0.005


def test_sorted_rows_are_shuffled_by_the_seed():
    X, y = np.eye(10).repeat(10, axis=0), np.arange(100) // 50
    assert LinearSVMCV(3).fit(X, y).best_score_ > 0.99
    first, again, other = (LinearSVMCV([1], random_state=seed).fit(*table()).scores_ for seed in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize(
    ("scoring", "least"), [("neg_log_loss", -0.3), ("roc_auc_ovr", 0.95), ("top_k_accuracy", 0.95)]
)
def test_scorers_work_with_a_class_of_one_row(scoring, least, probability):
    X, y = load_iris(return_X_y=True)
    y[60] = 3
    model = LinearSVMCV(2, cv=3, scoring=scoring, probability=probability).fit(X, y)
    assert model.best_score_ > least
    assert len(model.classes_) == 4


def test_a_class_within_one_group_is_always_trained_on():
    X, y = sized(10, 10, 3)
    groups = np.r_[np.arange(20) // 2, [0, 0, 0]]
    assert np.isfinite(LinearSVMCV(2).fit(X, y, groups=groups).scores_).all()
    with pytest.raises(ValueError, match="Class 'a' has too few groups"):
        LinearSVMCV(2).fit(X, y, groups=y)


@pytest.mark.parametrize("seed", range(5))
def test_folds_in_time_train_on_the_past_only(seed):
    rng = np.random.default_rng(seed)
    times, groups = rng.integers(20, size=200), rng.integers(400, size=200)
    folds = time_folds(5, Arrays(None, np.arange(200) % 2, np.ones(200), np.arange(2)), times, groups)
    assert len(folds) == 5
    assert times[folds[0].test].max() == times.max()
    for train, test in folds:
        assert times[train].max() < times[test].min()
        assert not set(groups[train]) & set(groups[test])


def test_a_sample_spares_rare_classes_and_weighs_them_back():
    labels = np.repeat([0, 1, 2], [9900, 99, 1])
    rows, weights = sample(np.arange(10_000), labels, 600, seed=0)
    assert np.bincount(labels[rows]).tolist() == [594, 50, 1]
    assert_allclose(np.bincount(labels[rows], weights) / 600, np.bincount(labels) / 10_000)


def test_threads_and_storage_change_nothing(threaded):
    X, y = table()
    alone = LinearSVMCV(3, n_jobs=1, loss="squared_hinge", tol=1e-8).fit(X, y)
    together = LinearSVMCV(3, n_jobs=3, loss="squared_hinge", tol=1e-8).fit(sparse.csr_array(X), y)
    assert_allclose(together.Cs_, alone.Cs_)
    assert_array_equal(together.scores_, alone.scores_)


def test_rows_without_weight_are_absent():
    X, y = table()
    padded = LinearSVMCV(3, probability=True).fit(np.r_[X, 9 * X], np.r_[y, y + 5], np.repeat([1, 0], 120))
    plain = LinearSVMCV(3, probability=True).fit(X, y)
    assert_allclose(padded.scores_, plain.scores_)
    assert_allclose(padded.predict_proba(X), plain.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"loss": "squared_hinge", "penalty": "l1"}])
def test_the_default_grid_follows_the_data_s_units(options):
    X, y = table(2, rows=200)
    plain = LinearSVMCV(4, cv=2, **options).fit(X, y)
    rescaled = LinearSVMCV(4, cv=2, delta=7.0, **options).fit(1e4 * X + 1e5, y, np.full(200, 1 / 200))
    assert_allclose(rescaled.scores_, plain.scores_, atol=0.011)
    assert plain.scores_.mean(axis=0)[0] < plain.scores_.mean(axis=0).max()


def test_one_huge_column_does_not_move_the_grid():
    X, y = table(2)
    noise = np.random.default_rng(0).normal(size=(120, 1)) * 1e6
    clean, noisy = (LinearSVMCV(4, cv=2).fit(rows, y).Cs_ for rows in (X, np.c_[X, noise]))
    assert (noisy > clean / 30).all()  # by its variance it would move it by 1e11


@pytest.mark.parametrize("cv", [4, GroupKFold(3)])
def test_groups_stay_together(cv):
    X, y = table()
    groups = np.arange(120) // 10
    folds = make_folds(cv, Arrays(X, y, np.ones(120), np.arange(3)), 0, groups)
    assert all(not set(groups[train]) & set(groups[test]) for train, test in folds)
    assert LinearSVMCV([1.0], cv=cv).fit(X, y, groups=groups).scores_.shape == (len(folds), 1)


@pytest.mark.parametrize("seed", range(20))
def test_every_training_fold_holds_every_class(seed):
    rng = np.random.default_rng(seed)
    sizes = np.r_[rng.integers(2, 12, 2), rng.integers(1, 7, seed % 5)]
    labels = rng.permutation(np.arange(len(sizes)).repeat(sizes))
    folds = make_folds(5, Arrays(None, labels, np.ones(len(labels)), np.arange(len(sizes))), seed)
    for train, test in folds:
        assert_array_equal(np.sort(np.r_[train, test]), np.arange(len(labels)))
        assert len(set(labels[train])) == len(sizes)
        assert len(set(labels[test])) >= 2
    assert sorted(np.concatenate([test for _, test in folds])) == (sizes[labels] > 1).nonzero()[0].tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("sizes", "folds"), [((10, 10, 2), 5), ((10, 10, 1), 5), ((10, 3), 3)])
def test_small_classes(sizes, folds):
    X, y = sized(*sizes)
    assert len(LinearSVMCV(2).fit(X, y).scores_) == folds
    assert LinearSVM(probability=True).fit(X, y).predict_proba(X).shape == (len(y), len(sizes))


@pytest.mark.parametrize(
    ("model", "sizes", "message"),
    [
        (LinearSVMCV(), (10, 1), "Class 'b' has only one row"),
        (LinearSVM(probability=True), (1, 10), "Class 'a' has only one row"),
        (LinearSVMCV(cv=KFold(3)), (10, 10, 2), "fold 3 have none of class 'c'"),
        (LinearSVMCV(cv=[]), (5, 5), "no fold"),
        (LinearSVMCV(cv=1), (5, 5), "cv"),
        (LinearSVMCV([1, 0]), (5, 5), "Cs must be"),
        (LinearSVMCV([]), (5, 5), "Cs must be"),
        (LinearSVMCV(scoring="best"), (5, 5), "scoring"),
        (LinearSVMCV(1, cv=LeaveOneOut(), scoring=lambda *_: np.nan), (2, 2), "gave NaN"),
    ],
)
def test_refusals_name_the_cause(model, sizes, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*sized(*sizes))
    assert not [name for name in vars(model) if name.endswith("_")]


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_time": 1e-9}])
def test_unfinished_fits_warn_once(limit):
    with pytest.warns(ConvergenceWarning) as caught:
        LinearSVMCV(CS, **limit).fit(*table())
    assert len(caught) == 1


def test_unfinished_folds_are_reported(monkeypatch):
    def cut_short(problem, settings, *rest):
        on_a_fold = settings.cancelled is not bool
        return solve(problem, replace(settings, max_iter=1) if on_a_fold else settings, *rest)

    monkeypatch.setattr(training, "solve", cut_short)
    with pytest.warns(ConvergenceWarning, match="2 of the fits on folds did not"):
        LinearSVMCV([10.0], cv=2, loss="hinge").fit(*table())


def test_ctrl_c_stops_the_other_threads(threaded, monkeypatch):
    solved = []

    def interrupted(problem, settings, *rest):
        if threading.current_thread() is threading.main_thread():
            signal.raise_signal(signal.SIGINT)
        for _ in range(1000):
            if not settings.cancelled():
                threading.Event().wait(0.01)
        solved.append(solve(problem, settings, *rest))
        return solved[-1]

    monkeypatch.setattr(training, "solve", interrupted)
    with pytest.raises(KeyboardInterrupt):
        LinearSVMCV([1, 10, 100], n_jobs=2).fit(*table())
    assert [report.iterations for _, report in solved] in ([], [1])
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("hingeline")]


@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_match_scikit_learn_s_temperature_scaling(classes):
    X, y = table(classes, rows=1000)
    model = LinearSVM(probability=True).fit(X, y)
    folds = StratifiedKFold(shuffle=True, random_state=0)
    theirs = CalibratedClassifierCV(LinearSVM(), method="temperature", cv=folds, ensemble=False).fit(X, y)
    assert_allclose(model.predict_proba(X), theirs.predict_proba(X), atol=0.01)
    assert_allclose(model.predict_log_proba(X), np.log(model.predict_proba(X)), atol=1e-12)
    tuned = LinearSVMCV([1.0], loss="hinge", probability=True, scoring="neg_log_loss").fit(X, y)
    assert_allclose(tuned.temperature_, model.temperature_, rtol=1e-5)
    assert_allclose(-tuned.scores_.mean(), log_loss(y, model.predict_proba(X)), rtol=0.05)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_the_temperature_of_known_odds(scale):
    scores, labels = scale * np.array([1.0, 1, -1, -1] * 5000), np.array([1, 0, 0, 1] * 5000)
    weights = np.array([3.0, 1, 3, 1] * 5000)
    assert_allclose(fit_temperature(scores, labels, weights), scale / np.log(3), rtol=1e-3)


def test_a_few_separable_rows_do_not_give_certainty():
    X, y = np.array([[-2.0], [-1], [-1.5], [1], [2], [1.5]]), np.repeat([0, 1], 3)
    assert 0.6 < LinearSVM(np.inf, probability=True).fit(X, y).predict_proba([[1]])[0, 1] < 0.95


@pytest.mark.parametrize("scores", [np.zeros(4), np.array([1.0, 1, -1, -1])])
def test_useless_scores_give_even_odds(scores):
    assert np.abs(scores / fit_temperature(scores, np.array([0, 0, 1, 1]), np.ones(4))).max() < 1e-5


def test_the_likeliest_class_is_the_predicted_one():
    X, y = table(2)
    model = LinearSVM(probability=True, fit_intercept=False).fit(X, y)
    for rows in (X, X * 1e-30, X * 1e30, X * 0):
        assert_array_equal(model.predict_proba(rows).argmax(axis=1), model.predict(rows))
        assert_allclose(model.predict_proba(rows).sum(axis=1), 1)


def test_probabilities_exist_only_on_request():
    X, y = table()
    model = LinearSVM(probability=True).fit(X, y).set_params(probability=False).fit(X, y)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="probability=True"):
        model.set_params(probability=True).predict_proba(X)


def test_saving_keeps_the_search_and_the_probabilities(tmp_path):
    X, y = table()
    model = LinearSVMCV(2, cv=KFold(2), probability=True).fit(X, y)
    model.save(tmp_path / "model")
    loaded = hingeline.load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert_array_equal(loaded.scores_, model.scores_)
