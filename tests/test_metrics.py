import numpy as np
import pytest
from sklearn import metrics as reference

from hingeline import metrics
from hingeline.metrics import Scorecard


@pytest.mark.parametrize("classes", [2, 4])
def test_batches_give_scikit_learns_figures(classes):
    random = np.random.default_rng(0)
    true = random.integers(classes, size=500)
    by_class = random.normal(size=(500, classes)) + np.eye(classes)[true]
    scores = by_class if classes > 2 else by_class[:, 1] - by_class[:, 0]
    scorecard = Scorecard(list("abcd")[:classes])
    for rows in np.array_split(np.arange(500), 7):
        scorecard.add(true[rows], scores[rows])
    result, said = scorecard.result(), by_class.argmax(axis=1)
    assert result["confusion"] == reference.confusion_matrix(true, said).tolist()
    assert result["accuracy"] == pytest.approx(reference.accuracy_score(true, said))
    assert result["balanced_accuracy"] == pytest.approx(reference.balanced_accuracy_score(true, said))
    truth = np.eye(classes)[true] if classes > 2 else true
    assert result["auc"] == pytest.approx(reference.roc_auc_score(truth, scores))
    precision, recall, _, _ = reference.precision_recall_fscore_support(true, said)
    assert np.allclose([(c["precision"], c["recall"]) for c in result["per_class"]], np.c_[precision, recall])


def test_auc_of_a_long_stream_comes_from_a_bounded_fair_sample(monkeypatch):
    monkeypatch.setattr(metrics, "MAX_KEPT_SCORES", 8000)
    random = np.random.default_rng(0)
    true = (random.random(200_000) < 0.005).astype(int)
    scores = random.normal(size=len(true)) + true + np.linspace(0, 3, len(true))  # later rows differ
    scorecard = Scorecard(["a", "b"])
    for rows in np.array_split(np.arange(len(true)), 100):
        scorecard.add(true[rows], scores[rows])
    assert sum(len(batch[0]) for batch in scorecard._kept) <= 8000
    assert scorecard.result()["auc"] == pytest.approx(reference.roc_auc_score(true, scores), abs=0.015)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("positive", [0, 1])
def test_thresholds_and_curves_against_scikit_learn(seed, positive):
    random = np.random.default_rng(seed)
    true = (random.random(150) < 0.3).astype(int)
    scores = (random.normal(size=150) + true).round(1)  # with ties
    goals = {
        "f1": lambda cut: reference.f1_score(true, scores > cut, pos_label=positive),
        "balanced_accuracy": lambda cut: reference.balanced_accuracy_score(true, scores > cut),
    }
    for goal, value in goals.items():
        best = max(map(value, np.unique(scores)[:-1]))
        assert value(metrics.best_threshold(true, scores, goal, positive)) == pytest.approx(best)
    scorecard = Scorecard(["a", "b"], 0.25, positive)
    scorecard.add(true, scores)
    result = scorecard.result()
    assert result["f1"] == pytest.approx(goals["f1"](0.25))
    precision, recall, _ = reference.precision_recall_curve(true == positive, scores * (2 * positive - 1))
    theirs = set(zip(recall.round(5), precision.round(5), strict=True))
    assert set(zip(result["curves"]["recall"], result["curves"]["precision"], strict=True)) <= theirs
    assert result["curves"]["false_alarm_rate"][-1] == result["curves"]["recall"][-1] == 1
