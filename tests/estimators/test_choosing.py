"""What TableSVM and the command choose by themselves, and how honestly they score it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, f1_score
from sklearn.model_selection import KFold

import hingeline
from hingeline import LinearSVM, LinearSVMCV, MiniBatchSVM, TableSVM, training
from hingeline.estimators import search
from hingeline.estimators.folds import Fold
from hingeline.estimators.held_out import held_out
from hingeline.estimators.search import Trial, winner
from hingeline.metrics import merit


def frame(rows=400, seed=0, rule=lambda a, b: a + b, noise=0.3):
    random = np.random.default_rng(seed)
    a, b, c = random.normal(size=(3, rows))
    return pd.DataFrame({"a": a, "b": b, "c": c, "y": rule(a, b) + noise * random.normal(size=rows) > 0})


def bent(a, b):
    return np.abs(a) - 0.7


def rare(a, b):
    return a - 2


def sentences(count, random):
    return [" ".join("".join(random.choice(list("abcdefgh"), 5)) for _ in range(6)) for _ in range(count)]


def test_ramps_are_kept_only_where_they_help():
    curved, straight = TableSVM().fit(frame(rule=bent), "y"), TableSVM().fit(frame(3000), "y")
    assert (curved.encoder_.has_ramps, straight.encoder_.has_ramps) == (True, False)
    assert curved.score(frame(seed=1, rule=bent), "y") > 0.77
    assert TableSVM(ramps=False).fit(frame(rule=bent), "y").score(frame(seed=1, rule=bent), "y") < 0.7
    assert TableSVM(LinearSVM(), ramps=True).fit(frame(), "y").encoder_.has_ramps


def test_the_result_is_the_plain_fit_of_what_was_chosen():
    rows = frame(rule=bent)
    model = TableSVM().fit(rows, "y")
    assert isinstance(model.estimator_, LinearSVMCV)
    plain = LinearSVM(model.C_, loss=model.loss_).fit(model.transform(rows), rows["y"])
    assert model.objective_ == pytest.approx(plain.objective_, rel=1e-6)
    assert model.best_score_ == pytest.approx(model.scores_.mean(axis=0).max())
    assert model.scores_.shape == (5, len(model.Cs_))


def test_a_given_estimator_is_fitted_as_given():
    rows = frame(rule=bent)
    model = TableSVM(LinearSVM(0.5)).fit(rows, "y")
    assert (model.estimator_.C, model.estimator_.loss, model.coef_.shape) == (0.5, "hinge", (1, 3))
    assert model.held_out_["rows"] == 400
    own = TableSVM(LinearSVMCV([0.1, 10], cv=KFold(3), scoring="f1", loss="hinge")).fit(rows, "y")
    assert (own.Cs_.tolist(), own.loss_, own.held_out_["folds"]) == ([0.1, 10], "hinge", 3)
    assert TableSVM(MiniBatchSVM()).fit(frame(), "y").score(frame(), "y") > 0.85


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(5))
def test_ranks_rows_where_the_hinge_is_constant(seed):
    rows = pd.DataFrame({"x": np.repeat([0, 1], 10), "y": np.repeat([0, 1, 0, 1], [9, 1, 6, 4])})
    low, high = TableSVM(LinearSVMCV(random_state=seed)).fit(rows, "y").decision_function(rows[9:11])
    assert high > low


def test_the_search_does_not_flatter_the_held_out_score():
    random, labels = np.random.default_rng(0), np.arange(200) % 2
    folds = [Fold(np.empty(0), test) for test in np.arange(200).reshape(5, -1)]
    data, quoted, won = training.Arrays(None, labels, np.ones(200), np.arange(2)), [], []
    for _ in range(10):
        guesses = random.normal(size=(40, 5, 40))
        merits = [[merit(labels[:40], scores, np.ones(40)) for scores in each] for each in guesses]
        trials = [Trial(False, None, 0.0, np.array(m), list(g)) for m, g in zip(merits, guesses, strict=True)]
        quoted.append(held_out(trials, folds, data, "balanced_accuracy")[0]["accuracy"])
        won.append(winner(trials).merits.mean())
    assert np.mean(won) > 0.56
    assert np.mean(quoted) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("budget", [1e3, 1.5e6, 3.5e6])
def test_large_data_is_searched_within_the_budget(budget, monkeypatch):
    visited, solve = [], training.solve

    def counted(problem, *rest):
        visited.append(problem.pass_work)
        return solve(problem, *rest)

    monkeypatch.setattr(training, "solve", counted)
    monkeypatch.setattr(search, "BUDGET", budget)
    model = TableSVM(LinearSVMCV(probability=True), threshold="f1").fit(frame(4000, rule=bent), "y")
    *on_folds, final = visited
    assert sum(on_folds) < 1.5 * max(budget, 3 * final)  # the whole search would take 7e6
    assert model.encoder_.has_ramps
    assert model.converged_
    test = frame(4000, seed=1, rule=bent)
    assert model.held_out_["accuracy"] == pytest.approx(model.score(test, "y"), abs=0.04)
    assert model.predict_proba(test)[:, 1].mean() == pytest.approx(test["y"].mean(), abs=0.04)


def test_copies_of_a_row_share_a_fold():
    random = np.random.default_rng(0)
    noise = pd.DataFrame({"text": sentences(60, random), "y": random.choice(["a", "b"], 60)})
    held = TableSVM().fit(pd.concat([noise] * 3), "y").held_out_
    assert held["split"] == "copies"
    assert held["accuracy"] < 0.7


def test_rows_that_repeat_by_chance_are_no_copies():
    shops = np.arange(200) // 10
    rows = pd.DataFrame({"shop": [f"s{n}" for n in shops], "day": ["mon", "tue"] * 100, "y": shops >= 10})
    with pytest.warns(UserWarning, match="'shop' alone gives the label"):
        held = TableSVM().fit(rows, "y").held_out_
    assert (held["split"], held["accuracy"]) == ("shuffled", 1)


@pytest.mark.filterwarnings("error")
def test_groups_are_held_out_together():
    random = np.random.default_rng(0)
    patient = np.arange(300) // 5
    traits = random.normal(size=(60, 80))[patient] + 0.01 * random.normal(size=(300, 80))
    rows = pd.DataFrame(traits).add_prefix("t").assign(y=random.choice(2, 60)[patient])
    with pytest.warns(UserWarning, match="alone gives the label"):
        assert TableSVM(ramps=False).fit(rows.assign(z=rows["y"] * 1.5), "y").held_out_["accuracy"] == 1
    named = TableSVM(ramps=False, group="patient").fit(rows.assign(patient=patient), "y")
    passed = TableSVM(ramps=False).fit(rows, "y", groups=patient)
    assert named.held_out_["accuracy"] == passed.held_out_["accuracy"] < 0.7
    assert named.coef_.shape == passed.coef_.shape == (1, 80)


def test_later_rows_are_predicted_from_earlier_ones():
    rows = frame(600, noise=0).assign(day=np.arange(600) * 1.5)
    rows["y"] ^= rows["day"] >= 675  # the rule turns round for the last quarter
    held = TableSVM(time="day").fit(rows.sample(frac=1, random_state=0), "y").held_out_
    assert (held["split"], held["rows"]) == ("time", 300)
    assert 0.35 < held["accuracy"] < 0.65


@pytest.mark.parametrize("leak", [lambda y: np.where(y, "paid", "open"), lambda y: y * 10 + np.sin(y.index)])
def test_a_column_that_gives_the_label_is_named(leak):
    rows = frame()
    with pytest.warns(UserWarning, match="Column 'status' alone gives the label.* with `drop`"):
        model = TableSVM().fit(rows.assign(status=leak(rows["y"])), "y")
    assert model.summary_["giveaways"] == ["status"]
    assert TableSVM().fit(rows.sort_values("y").round({"c": 0}), "y").summary_["giveaways"] == []


@pytest.mark.parametrize("flipped", [False, True])
@pytest.mark.parametrize(
    ("goal", "measure"), [("f1", f1_score), ("balanced_accuracy", balanced_accuracy_score)]
)
def test_a_tuned_threshold_finds_the_rare_class(goal, measure, flipped, tmp_path):
    rows, test = (frame(2000, seed, rare, noise=1.2) for seed in (0, 1))
    rows["y"] ^= flipped
    plain, tuned = TableSVM().fit(rows, "y"), TableSVM(threshold=goal).fit(rows, "y")
    before, after = (measure(test["y"], model.predict(test) ^ flipped) for model in (plain, tuned))
    assert after > before + 0.1
    assert tuned.held_out_[goal] == pytest.approx(after, abs=0.06)
    assert np.array_equal(tuned.decision_function(test), plain.decision_function(test))
    tuned.save(tmp_path / "model")
    loaded = hingeline.load(tmp_path / "model")
    assert np.array_equal(loaded.predict(test), plain.decision_function(test) > tuned.threshold_)
    assert (loaded.threshold, loaded.held_out_[goal]) == (goal, tuned.held_out_[goal])
    assert not hasattr(loaded.estimator_.fit(loaded.transform(rows), rows["y"]), "threshold_")


@pytest.mark.parametrize(
    ("model", "labels", "message"),
    [
        (TableSVM(threshold="best"), "abab", "threshold must be"),
        (TableSVM(threshold=np.nan), "abab", "threshold must be"),
        (TableSVM(threshold=0.5), "abca", "two classes, and the data has 3"),
        (TableSVM(threshold="f1"), "aaab", "cannot be tuned. Class 'b' has only one row"),
        (TableSVM(MiniBatchSVM(), threshold="f1"), "abab", "cannot be tuned"),
        (TableSVM(ramps="yes"), "abab", "ramps must be"),
        (TableSVM(group="g"), "aabb", "too few groups"),
        (TableSVM(LinearSVMCV(cv=1)), "abab", "cv"),
    ],
)
def test_refusals_name_the_cause(model, labels, message):
    with pytest.raises(ValueError, match=message):
        model.fit(pd.DataFrame({"x": [0.5, 1, 2, 3], "g": list("ppqq")}), list(labels))


def test_rows_too_few_for_folds_get_the_squared_hinge():
    with pytest.warns(UserWarning, match="No cross-validation, so C is 1"):
        model = TableSVM().fit(pd.DataFrame({"x": [0.5, 1, 5]}), list("aab"))
    assert (model.estimator_.C, model.estimator_.loss) == (1, "squared_hinge")
    assert not hasattr(model, "held_out_")
