import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.collections import PathCollection
from matplotlib.contour import ContourSet
from scipy import sparse
from sklearn.datasets import load_digits, load_iris
from sklearn.exceptions import NotFittedError

from hingeline import LinearSVM, LinearSVMCV, MiniBatchSVM, TableSVM, plots
from hingeline.plots import planes

matplotlib.use("agg")
IRIS = load_iris(return_X_y=True)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def plain_and_ringed(ax):
    return [np.array(dots.get_offsets()) for dots in ax.collections if isinstance(dots, PathCollection)]


def lines_at(ax, level):
    sets = [each for each in ax.collections if isinstance(each, ContourSet) and not each.filled]
    return np.concatenate([each.get_paths()[0].vertices for each in sets if each.levels[0] == level])


def bar_labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_lines_and_rings_lie_where_the_model_puts_them():
    X, y = np.array([[0, 0], [4, 4], [-3, 0], [5, 9.0]]), [0, 1, 0, 1]
    model = LinearSVM(C=100, delta=2).fit(X, y)
    ax = plots.boundary(model, X, y, feature_names=["east", "north"])
    np.testing.assert_allclose(model.decision_function(lines_at(ax, 0)), 0, atol=1e-9)
    np.testing.assert_allclose(np.abs(model.decision_function(lines_at(ax, 2))), 2)
    assert sorted(plain_and_ringed(ax)[1].tolist()) == [[0, 0], [4, 4]]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("east", "north")


@pytest.mark.parametrize("multi_class", ["weston_watkins", "crammer_singer", "ovr"])
@pytest.mark.parametrize("columns", [[2], [0, 1], [0, 1, 2, 3]])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_the_rings_are_the_support_vectors(multi_class, columns, layout):
    X = layout(IRIS[0][:, columns] + np.random.default_rng(0).normal(0, 0.05, (150, len(columns))))
    model = LinearSVM(multi_class=multi_class, loss="squared_hinge", tol=1e-8).fit(X, IRIS[1])
    others, ringed = plain_and_ringed(plots.boundary(model, X, IRIS[1]))
    assert len(others) + len(ringed) == 150
    assert 0 <= len(ringed) - len(model.support_) <= 1  # a row may lie a hair outside its margin


@pytest.mark.parametrize("seed", range(6))
def test_a_plane_keeps_every_difference_of_scores(seed):
    random, count = np.random.default_rng(seed), 2 + seed % 2
    X = random.normal(size=(40, 7)) * 10.0 ** random.integers(-3, 4, 7)
    scores = X @ random.normal(size=(7, count)) + random.normal(size=count)
    plane = planes.score_plane(X, scores, list("abc")[:count])
    np.testing.assert_allclose(np.diff(plane.scores_at(plane.points)), np.diff(scores))


def test_many_classes_show_the_entangled_three_and_a_sample_keeps_rare_rows():
    y = np.repeat(np.arange(5), [3000, 3000, 4, 3000, 3000])
    X = np.array([-40, 0, 1, 2, 40])[y, np.newaxis] + np.random.default_rng(0).normal(size=(len(y), 3))
    ax = plots.boundary(LinearSVM().fit(X, y), X, y)
    assert [text.get_text() for text in ax.get_legend().get_texts()][:3] == ["1", "2", "3"]
    assert "3 of 5 classes" in ax.get_title("left")
    colours = np.concatenate([dots.get_facecolor() for dots in ax.collections[-2:]])[:, :3]
    assert len(colours) < 2200
    assert np.unique(colours, axis=0, return_counts=True)[1].min() == 4


@pytest.mark.parametrize("width", [1, 2, 5])
def test_a_model_that_learnt_nothing_is_drawn(width):
    X, y = np.zeros((6, width)), [0, 1] * 3
    model = LinearSVM().fit(X, y)
    assert len(plain_and_ringed(plots.boundary(model, X, y))[1]) == 6
    assert "all weights are 0" in plots.features(model, X).axes[0].get_title("left")


def test_with_data_the_ranking_of_features_ignores_their_units():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"strong": random.normal(size=200) * 1e3, "weak": random.normal(size=200), "none": 0.0}
    )
    model = LinearSVM().fit(frame, frame["strong"] / 1e3 + frame["weak"] / 4 > 0)
    assert bar_labels(plots.features(model).axes[0]) == ["weak", "strong"]
    assert bar_labels(plots.features(model, frame).axes[0]) == ["strong", "weak"]
    assert bar_labels(plots.features(model, frame, top=1).axes[0]) == ["strong"]


def test_pixels_are_drawn_as_images_and_other_squares_are_not():
    X, y = load_digits(n_class=3, return_X_y=True)
    model = LinearSVM().fit(X, y)
    images = [ax.images[0].get_array() for ax in plots.features(model, X).axes]
    np.testing.assert_array_equal(images, model.coef_.reshape(3, 8, 8))
    noise = np.random.default_rng(0).normal(size=X.shape)
    for other in (noise, noise + noise[:, :1], noise.cumsum(axis=1)):
        assert not plots.features(model, other, classes=[0], top=1).axes[0].images
    assert plots.features(model, image_shape=(4, 16), classes=[2]).axes[0].images[0].get_size() == (4, 16)


def test_a_table_model_takes_its_frame():
    frame = pd.DataFrame({"size": IRIS[0][:, 2], "kind": np.array(["a", "b", "b"])[IRIS[1]], "y": IRIS[1]})
    model = TableSVM().fit(frame, "y")
    assert sum(map(len, plain_and_ringed(plots.boundary(model, frame, frame["y"])))) == 150
    assert set(bar_labels(plots.features(model, frame).axes[0])) == {"size", "kind=a", "kind=b"}


def test_convergence_and_path_show_the_fitted_values():
    model = LinearSVMCV(Cs=[10, 0.1, 1], cv=3).fit(*IRIS)
    assert plots.convergence(model).lines[0].get_ydata()[-1] == pytest.approx(model.gap_, abs=1e-15)
    *folds, mean, chosen = plots.path(model).lines
    assert (len(folds), list(mean.get_xdata()), chosen.get_xdata()[0]) == (3, [0.1, 1, 10], model.C_)
    np.testing.assert_allclose(mean.get_ydata(), model.scores_.mean(axis=0)[np.argsort(model.Cs_)])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: plots.path(model), "LinearSVMCV"),
        (lambda _: plots.convergence(MiniBatchSVM().fit(*IRIS)), "no certificate"),
        (lambda model: plots.boundary(model, IRIS[0], IRIS[1] + 1), "label 3"),
        (lambda model: plots.boundary(model, IRIS[0], IRIS[1][:5]), "inconsistent numbers"),
        (lambda model: plots.boundary(model, IRIS[0][:, :2], IRIS[1]), "features"),
        (lambda model: plots.boundary(model, IRIS[0] * np.nan, IRIS[1]), "NaN"),
        (lambda model: plots.boundary(model, *IRIS, classes=[1]), "two or three"),
        (lambda model: plots.features(model, feature_names=["a"]), "feature_names has 1"),
        (lambda model: plots.features(model, image_shape=(3, 3)), "4 pixels"),
        (lambda model: plots.features(model, top=0), "at least 1"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(LinearSVM().fit(*IRIS))


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        plots.features(LinearSVM())
