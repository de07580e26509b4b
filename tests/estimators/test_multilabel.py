import pickle
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import accuracy_score, f1_score, log_loss
from sklearn.model_selection import GridSearchCV

import hingeline
from hingeline import LinearSVM, MultiLabelSVM
from hingeline.errors import ConstantModelWarning
from hingeline.solvers.labels.panel import Panel
from tests.tagged import objectives, tagged

X, Y = tagged(0)
NAMES = np.array([f"tag {k:02}" for k in range(Y.shape[1])])
LISTS = [NAMES[row == 1].tolist() for row in Y]


@pytest.fixture(scope="module")
def model():
    return MultiLabelSVM().fit(X, Y)


@pytest.mark.parametrize(
    "kind",
    [
        np.asarray,
        np.ndarray.tolist,
        lambda Y: Y > 0,
        lambda Y: (1.0 * Y).tolist(),
        pd.DataFrame,
        pl.DataFrame,
    ],
)
def test_a_dense_matrix_is_answered_by_one(model, kind):
    predicted = MultiLabelSVM().fit(X, kind(Y)).predict(X)
    assert type(predicted) is np.ndarray
    np.testing.assert_array_equal(predicted, model.decision_function(X) > 0)


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_a_sparse_matrix_is_answered_by_one(model, kind):
    given = kind(Y)
    given.data[0] = 0  # a stored zero is no label
    fitted = MultiLabelSVM().fit(X, given)
    expected = MultiLabelSVM().fit(X, given.toarray()).predict(X)
    np.testing.assert_array_equal(fitted.predict(X).toarray(), expected)
    assert given.nnz == Y.sum()


@pytest.mark.parametrize(
    "kind",
    [
        list,
        pd.Series,
        pl.Series,
        lambda rows: [set(row) for row in rows],
        lambda rows: [2 * row for row in rows],
    ],
)
def test_lists_are_answered_by_lists(model, kind):
    fitted = MultiLabelSVM().fit(X, kind(LISTS))
    assert fitted.classes_.tolist() == NAMES.tolist()
    assert fitted.predict(X) == [NAMES[row == 1].tolist() for row in model.predict(X)]
    np.testing.assert_array_equal(fitted.top_k(X, 3)[0], NAMES[model.top_k(X, 3)[0]])


def test_lists_of_numbers_are_labels():
    fitted = MultiLabelSVM(C=100).fit(np.eye(4), [[3, 70], [70, 5], [3, 5], [5, 70]])
    assert fitted.predict(np.eye(4)) == [[3, 70], [5, 70], [3, 5], [5, 70]]


def test_score_counts_rows_with_every_label_right(model):
    weights = np.arange(len(Y))
    assert model.score(X, Y, weights) == pytest.approx(
        accuracy_score(Y, model.predict(X), sample_weight=weights)
    )
    fitted = MultiLabelSVM().fit(X, LISTS)
    truth = fitted.predict(X[:4])
    truth[0].append("never seen")
    assert fitted.score(X[:4], truth) == 0.75


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, Y[:, 0]), "row 0 is .*LinearSVM"),
        ((X, ["a b"] * len(Y)), "row 0 is 'a b'"),
        ((X, [*LISTS[:-1], None]), "row 119 is None"),
        ((X, [*LISTS[:-1], [3]]), "all integers or all"),
        ((X, 2 * Y - 1), "holds -1"),
        ((X, sparse.csr_array(2 * Y)), "holds 2"),
        ((X, np.where(Y, np.nan, 0)), "holds nan"),
        ((X, Y[1:]), "120 rows, but Y has 119"),
        ((X, [[]] * len(Y)), "no labels"),
        ((X, None), "y is None"),
        ((X, Y, np.zeros(len(Y))), "weights are zero"),
        ((X * np.nan, Y), "NaN"),
    ],
)
def test_bad_input_is_named_and_the_model_survives(arguments, message):
    fitted = MultiLabelSVM().fit(X[:, :5], Y)
    before = fitted.decision_function(X[:, :5])
    with pytest.raises(ValueError, match=message):
        fitted.fit(*arguments)
    np.testing.assert_array_equal(fitted.decision_function(X[:, :5]), before)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"C": np.inf}, "'C'"), ({"prune": -1}, "'prune'"), ({"class_weight": {5: 2}}, "cannot name .5.")],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        MultiLabelSVM(**options).fit(X, Y)


@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"penalty": "l1"}, {"threshold": "f1"}])
def test_a_label_of_no_row_or_every_row_gets_a_constant_score(options):
    weights = np.arange(len(Y)) > 0
    both = np.column_stack([Y, np.zeros(len(Y)), np.ones(len(Y)), ~weights])
    fitted = MultiLabelSVM(class_weight="balanced", **options).fit(X, both, weights)
    scores = fitted.decision_function(X)
    assert (scores[:, -3:] == scores[0, -3:]).all()
    assert (fitted.predict(X)[:, -3:] == [0, 1, 0]).all()
    assert fitted.converged_


def test_a_constant_optimum_has_no_weights_and_one_warning():
    rows, rare = np.tile(np.eye(4), (10, 1)), np.repeat(np.eye(10, dtype=int), 4, axis=0)
    with pytest.warns(ConstantModelWarning, match="10 of 10 labels.*squared_hinge.*class_weight") as caught:
        fitted = MultiLabelSVM(loss="hinge").fit(rows, rare)
    assert len(caught) == 1
    assert not fitted.densify().coef_.any()
    assert fitted.objective_ == pytest.approx(10 * 2 * 4)


def test_weights_are_sparse_where_that_is_smaller(model):
    assert isinstance(model.coef_, np.ndarray)
    wide, rare = tagged(1, n_rows=300, n_features=3000, density=0.002)
    assert sparse.issparse(MultiLabelSVM(penalty="l1").fit(wide, rare[:, :2]).coef_)


@pytest.mark.parametrize("penalty", ["l2", "elasticnet"])
def test_pruning_drops_small_weights_and_reports_the_cost(penalty):
    whole, pruned = (MultiLabelSVM(penalty=penalty, prune=size).fit(X, Y).densify() for size in (0, 0.3))
    np.testing.assert_array_equal(pruned.coef_, np.where(np.abs(whole.coef_) < 0.3, 0, whole.coef_))
    assert pruned.objective_ == pytest.approx(objectives(pruned, X, Y).sum(), rel=1e-9)
    assert pruned.gap_ == pytest.approx(1 - whole.report_.dual / pruned.objective_)
    assert pruned.gap_ > 1e-3


def test_tuned_thresholds_and_probabilities_hold_on_new_rows():
    rows, labels = tagged(2, n_rows=1600, n_labels=8)
    options = {"C": 0.05, "probability": True}
    plain, tuned = (
        MultiLabelSVM(threshold=kind, **options).fit(rows[:800], labels[:800]) for kind in ("zero", "f1")
    )
    rows, labels = rows[800:], labels[800:]
    before, after = (
        f1_score(labels, each.predict(rows), average="macro", zero_division=0) for each in (plain, tuned)
    )
    assert after > before + 0.1
    assert not plain.threshold_.any()
    np.testing.assert_array_equal(tuned.predict(rows), plain.decision_function(rows) > tuned.threshold_)
    chances = plain.predict_proba(rows)
    np.testing.assert_array_equal(chances > 0.5, plain.predict(rows))
    guess = np.broadcast_to(labels.mean(axis=0), labels.shape)
    assert log_loss(labels.ravel(), chances.ravel()) < 0.6 * log_loss(labels.ravel(), guess.ravel())
    assert not hasattr(MultiLabelSVM(), "predict_proba")


def test_a_fit_repeats_exactly():
    first, second = (MultiLabelSVM(n_jobs=2, threshold="f1").fit(*tagged(3, n_labels=100)) for _ in range(2))
    np.testing.assert_array_equal(first.coef_, second.coef_)
    np.testing.assert_array_equal(first.threshold_, second.threshold_)
    assert first.gap_ == second.gap_


@pytest.mark.parametrize("options", [{}, {"penalty": "l1"}])
def test_a_time_limit_returns_a_model_and_its_true_objective(options):
    with pytest.warns(ConvergenceWarning, match="time limit") as caught:
        fitted = MultiLabelSVM(max_time=1e-9, **options).fit(X, Y)
    assert len(caught) == 1
    assert not fitted.converged_
    assert fitted.objective_ == pytest.approx(objectives(fitted, X, Y).sum())


def test_a_warm_start_needs_one_round():
    rows, labels = tagged(3, n_rows=4000, n_features=300, density=0.03)
    fitted = MultiLabelSVM(warm_start=True, tol=3e-5).fit(rows, labels[:, labels.sum(axis=0) < 60])
    assert fitted.n_iter_ > 1
    assert fitted.set_params(tol=1e-3).fit(rows, labels[:, labels.sum(axis=0) < 60]).n_iter_ == 1


def test_ctrl_c_ends_the_fit_and_its_threads(monkeypatch):
    certify, calls, pressed = Panel.certify, [], threading.Event()

    def interrupting(*arguments):
        if threading.current_thread() is threading.main_thread():
            pressed.set()
            raise KeyboardInterrupt
        calls.append(pressed.wait())
        return certify(*arguments)

    monkeypatch.setattr(Panel, "certify", interrupting)
    fitted = MultiLabelSVM(n_jobs=2)
    with pytest.raises(KeyboardInterrupt):
        fitted.fit(*tagged(0, n_labels=3200))
    assert len(calls) < 150  # of 200 panels
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("hingeline")]
    with pytest.raises(NotFittedError):
        fitted.predict(X)


def test_progress_goes_to_standard_error(capsys):
    MultiLabelSVM(verbose=True).fit(X, Y)
    out, err = capsys.readouterr()
    assert not out
    assert "20/20 done" in err
    assert "converged" in err


@pytest.mark.parametrize("labels", [Y, sparse.csr_array(Y), LISTS])
def test_files_and_pickles_keep_scores_thresholds_and_the_kind_of_answer(tmp_path, labels):
    fitted = MultiLabelSVM(threshold="f1", probability=True, prune=0.4).fit(X, labels)
    fitted.save(tmp_path / "model")
    for copy in hingeline.load(tmp_path / "model"), pickle.loads(pickle.dumps(fitted)):
        np.testing.assert_array_equal(copy.predict_proba(X), fitted.predict_proba(X))
        assert type(copy.predict(X)) is type(fitted.predict(X))
        assert copy.score(X, fitted.predict(X)) == 1
        assert (copy.gap_, copy.get_params()) == (fitted.gap_, fitted.get_params())


def test_it_works_in_scikit_learns_tools():
    assert set(clone(MultiLabelSVM()).get_params()) == {*LinearSVM().get_params(), "prune", "threshold"} - {
        "multi_class"
    }
    search = GridSearchCV(MultiLabelSVM(), {"C": [1e-4, 3]}, scoring="f1_micro", cv=2).fit(X, Y)
    assert search.best_params_ == {"C": 3}


def test_tuned_thresholds_do_not_flood_the_rows_with_rare_labels():
    X, _ = tagged(0, n_rows=400)
    Y = np.zeros((300, 60), int)
    for label in range(60):  # one to three rows each, by chance
        Y[np.random.default_rng(label).choice(300, 1 + label % 3), label] = 1
    predicted = MultiLabelSVM(threshold="f1").fit(X[:300], Y).predict(X[300:])
    assert predicted.mean() < 3 * Y.mean()
