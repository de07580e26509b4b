import numpy as np
import pytest
from scipy import sparse

import hingeline
from hingeline import MiniBatchSVM


def streamed(X, y, size, model=None, **options):
    model, classes = model or MiniBatchSVM(**options), np.unique(y)
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size], classes)
    return model


def has_forgotten(model):
    return model._trainer.history.average_start > 0


@pytest.mark.parametrize("size", [50, 1000, 20_000])
def test_a_new_rule_is_followed(size):
    X = np.random.default_rng(0).normal(size=(125_000, 5))
    model = streamed(X[:120_000], np.r_[X[:100_000, 0], X[100_000:120_000, 1]] > 0, size)
    assert model.score(X[120_000:], X[120_000:, 1] > 0) > 0.98


def test_a_slowly_turning_rule_is_followed():
    X = np.random.default_rng(0).normal(size=(65_000, 5))
    angle = np.minimum(np.arange(len(X)) / 60_000, 1) * np.pi / 2
    y = X[:, 0] * np.cos(angle) + X[:, 1] * np.sin(angle) > 0
    assert streamed(X[:60_000], y[:60_000], 200).score(X[60_000:], y[60_000:]) > 0.96


@pytest.mark.parametrize("options", [{}, {"penalty": "l1", "class_weight": "balanced"}, {"batch_size": 1}])
def test_words_that_change_class_are_followed_also_after_saving(options, tmp_path):
    rng = np.random.default_rng(0)
    words = rng.integers(600, size=60_000)
    X = sparse.csr_array((np.ones(len(words)), words, np.arange(len(words) + 1)))
    streamed(X[:50_000], words[:50_000] % 3, 500, **options).save(tmp_path / "model")
    model = streamed(X[50_000:], words[50_000:] // 200, 500, hingeline.load(tmp_path / "model"))
    assert model.score(X, words // 200) > 0.95


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_steady_stream_is_never_forgotten(seed, class_weight):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60_000, 10))
    y = np.digitize(X[:, 0] + rng.uniform(0, 2) * rng.normal(size=len(X)), [[0], [2.5], [-1, 0, 1]][seed % 3])
    assert not has_forgotten(streamed(X, y, 500, class_weight=class_weight))


@pytest.mark.parametrize("n_classes", [2, 20])
def test_rows_sorted_by_class_are_no_change(n_classes):
    rng = np.random.default_rng(0)
    y = np.tile(np.repeat(np.arange(n_classes), 630), 3)
    X = rng.normal(size=(n_classes, 8))[y] + rng.normal(size=(len(y), 8))
    assert not has_forgotten(streamed(X, y, 100))
