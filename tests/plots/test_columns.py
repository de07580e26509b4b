import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from hingeline import LinearSVM, TableSVM, plots
from tests.files import PENGUINS


@pytest.fixture(scope="module")
def penguins():
    return pd.read_csv(PENGUINS).dropna()


@pytest.mark.parametrize("target", ["sex", "species"])
def test_a_curve_shows_what_explain_says(penguins, target):
    model = TableSVM(LinearSVM(), ramps=True).fit(penguins, target)
    [ax] = plots.effects(model, ["body_mass_g"], figure=Figure()).axes
    masses, drawn = ax.lines[-1].get_data()
    shares, _, columns = model.explain(penguins[: len(masses)].assign(body_mass_g=masses))
    assert np.allclose(drawn, shares[:, columns.index("body_mass_g")].reshape(len(masses), -1)[:, -1])
    with pytest.raises(ValueError, match="no column 'mass'"):
        plots.effects(model, ["mass"])


def test_every_kind_of_column_is_drawn():
    random = np.random.default_rng(0)
    when = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(3e7, size=300) * 3, unit="s")
    gaps = np.where(random.random(300) < 0.2, np.nan, random.lognormal(10, 2, 300))
    rows = pd.DataFrame({"when": when, "at": when.strftime("%H:%M"), "gaps": gaps, "y": when.hour > 11})
    rows["shop"] = random.choice(list("abcdefghijkl"), 300)
    with pytest.warns(UserWarning, match="alone"):
        model = TableSVM(LinearSVM(), ramps=True).fit(rows, "y")
    (figure := plots.effects(model, figure=Figure())).draw_without_rendering()
    assert {"when", "when: hour", "at", "gaps", "shop"} <= {ax.get_title("left") for ax in figure.axes}


def test_the_roc_curve_has_the_models_area(penguins):
    model = TableSVM(LinearSVM()).fit(penguins, "sex")
    rate, recall = plots.curves(model, penguins, penguins["sex"], figure=Figure()).axes[0].lines[0].get_data()
    expected = roc_auc_score(penguins["sex"], model.decision_function(penguins))
    assert np.trapezoid(recall, rate) == pytest.approx(expected, abs=0.002)
    with pytest.raises(ValueError, match="two classes"):
        plots.curves(TableSVM(LinearSVM()).fit(penguins, "species"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("wrap", [np.asarray, lambda X: pd.DataFrame(X, columns=["a", "b"])])
def test_a_pipelines_boundary_lies_on_its_own_columns(wrap):
    points = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    X, y = wrap(points), points.prod(axis=1) > 0.05
    model = make_pipeline(PolynomialFeatures(2), LinearSVM(100)).fit(X, y)
    ax = plots.boundary(model, X, y, ax=Figure().add_subplot())
    line = next(each for each in ax.collections if each.get_zorder() == 3).get_paths()[0].vertices
    assert np.abs(model.decision_function(wrap(line))).max() < 0.01
    assert ax.get_xlabel() == ("a" if hasattr(X, "columns") else "x0")


def test_a_wide_pipeline_is_drawn_by_its_scores(penguins):
    X, y = penguins.select_dtypes("number"), penguins["species"]
    model = make_pipeline(StandardScaler(), LinearSVM()).fit(X, y)
    assert plots.boundary(model, X, y, ax=Figure().add_subplot()).get_xlabel().startswith("score of")
