import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import GridSearchCV

import hingeline
from hingeline import LinearSVM, TableSVM
from tests.files import PENGUINS, dense, predictions, run


@pytest.fixture
def penguins():
    return pd.read_csv(PENGUINS)


def test_frames_and_the_command_give_one_model(tmp_path, penguins):
    run("train", PENGUINS, "--target", "species", "-o", tmp_path / "model")
    loaded, polars = hingeline.load(tmp_path / "model"), pl.read_csv(PENGUINS, null_values="NA")
    rows = predictions(tmp_path / "model", PENGUINS, "--scores")
    expected = [[float(row[f"score_{name}"]) for name in loaded.classes_] for row in rows]
    models = [
        loaded,
        TableSVM().fit(penguins, "species"),
        TableSVM().fit(penguins, penguins["species"]),
        pickle.loads(pickle.dumps(TableSVM().fit(polars.drop("species"), polars["species"].to_numpy()))),
    ]
    for model in models:
        for frame in (penguins[penguins.columns[::-1]], polars, penguins.convert_dtypes()):
            assert np.allclose(model.decision_function(frame), expected, atol=1e-6)
        assert model.score(penguins, "species") > 0.99
        assert len(model.get_feature_names_out()) == model.coef_.shape[1] >= 15


@pytest.mark.parametrize("labels", [[False, True], [3, 10], ["10", "3"], [0.0, 1.0]])
def test_a_frames_labels_keep_their_type(labels):
    frame = pd.DataFrame({"x": [0.0, 1, 5, 6, 3], "y": [labels[0]] * 2 + [labels[1]] * 2 + [None]})
    model = TableSVM().fit(frame, "y")
    assert model.predict(frame[1:3]).tolist() == labels
    assert model.score(frame, frame["y"]) == 1


def test_every_type_of_column(tmp_path):
    days = pd.to_datetime(["2024-01-01", "2024-01-03", None, "2024-01-05"])
    frame = pd.DataFrame(
        {
            "day": days,
            "zoned": days.tz_localize("Asia/Tokyo"),
            "wait": days - days[0],
            "price": [Decimal("1.5"), Decimal("2.5"), None, Decimal("3.5")],
            "mixed": [1, "2", np.nan, 3.0],
            "vector": [np.array([1.0, 2]), np.array([3.0, 4]), None, np.array([5.0, 6])],
            "grade": pd.Categorical([1, 2, 2, None]),
            "flag": [True, False, True, True],
        }
    )
    model = TableSVM().fit(frame, [0, 1, 0, 1])
    spread = np.array([-1, 0, 0, 1]) * 1.5**0.5
    features = dense(model.transform(frame))
    columns = list(model.get_feature_names_out())
    for name in ("day", "zoned", "wait", "price", "mixed"):
        assert np.allclose(features[:, columns.index(name)], spread)
    assert features[:, -7:-5].tolist() == [[1, 2], [3, 4], [0, 0], [5, 6]]
    assert list(model.get_feature_names_out()[-5:]) == [
        "grade=2",
        "grade=(empty)",
        "grade=1",
        "flag=true",
        "flag=false",
    ]
    model.save(tmp_path / "model")
    assert np.array_equal(
        hingeline.load(tmp_path / "model").decision_function(frame), model.decision_function(frame)
    )
    with pytest.raises(ValueError, match=r"row 0: '\[1\.0\]' in column 'vector' is not a list of 2"):
        model.predict(frame.assign(vector=[[1.0]] * 4))


def test_works_in_a_grid_search(penguins):
    search = GridSearchCV(TableSVM(LinearSVM(), drop="year"), {"estimator__C": [1e-4, 1]}, cv=2)
    search.fit(penguins, penguins["species"])
    assert search.best_params_ == {"estimator__C": 1}
    assert search.best_estimator_.encoder_.left_out == {"year": "dropped"}


def test_sample_weights_are_a_column_of_weights(penguins):
    weights = np.arange(len(penguins)) % 3
    by_column = TableSVM(LinearSVM(), weight="w").fit(penguins.assign(w=weights), "species")
    assert np.array_equal(TableSVM(LinearSVM()).fit(penguins, "species", weights).coef_, by_column.coef_)
    assert np.allclose(
        TableSVM(LinearSVM()).fit(penguins.loc[penguins.index.repeat(weights)], "species").objective_,
        by_column.objective_,
        rtol=2e-4,
    )


def test_mistakes_are_named(penguins):
    with pytest.raises(TypeError, match="data frame"):
        TableSVM().fit(np.zeros((4, 2)), [0, 1, 0, 1])
    with pytest.raises(ValueError, match="one label for each"):
        TableSVM().fit(penguins, [0, 1])
    with pytest.raises(ValueError, match="no column 'sex'"):
        TableSVM().fit(penguins, "species").predict(penguins.drop(columns="sex"))


@pytest.mark.parametrize("classes", [[" b", " a"], [2**60, 2**60 + 1], [1.0, 0.0], ["1", "0"], [True, False]])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_predictions_equal_the_labels_that_were_given(frame, classes):
    X, y = frame({"a": [0.5, 9.5] * 3, "y": classes * 3}), classes * 3
    for model in TableSVM().fit(X, "y"), TableSVM(drop=["y"]).fit(X, y):
        assert model.predict(X).tolist() == y
        assert model.score(X, y) == 1


def test_intervals_are_the_categories_that_their_file_has(tmp_path):
    X = pd.DataFrame({"size": pd.cut([1, 2, 8, 9], [0, 5, 10]), "y": list("aabb")})
    X.to_csv(tmp_path / "a.csv", index=False)
    assert TableSVM().fit(X, "y").score(pd.read_csv(tmp_path / "a.csv"), "y") == 1


@pytest.mark.parametrize("target", ["species", "sex"])
def test_shares_and_the_base_add_up_to_the_score(penguins, target, tmp_path):
    penguins = penguins.dropna(subset=target).assign(note=lambda rows: "seen on " + rows["island"])
    TableSVM(ramps=True, text="note").fit(penguins, target).save(tmp_path / "model")
    model = hingeline.load(tmp_path / "model")
    shares, base, columns = model.explain(penguins)
    assert np.allclose(base + shares.sum(axis=1), model.decision_function(penguins))
    assert np.allclose(shares.mean(axis=0), 0)
    assert sorted(columns) == sorted(penguins.columns.drop(target))
    moved = model.explain(penguins.assign(body_mass_g=penguins["body_mass_g"] + 500)).shares != shares
    assert [name for n, name in enumerate(columns) if moved[:, n].any()] == ["body_mass_g"]


def test_rows_as_dicts(penguins):
    model, rows = TableSVM().fit(penguins, "species"), penguins[::50]
    records = rows.to_dict("records")
    assert np.array_equal(model.decision_function(records), model.decision_function(rows))
    assert model.predict(records[-1]).tolist() == model.top_k(rows, 1)[0][-1].tolist() == ["Chinstrap"]


def test_errors_name_pythons_parameters():
    rows = pd.DataFrame({"day": ["01/02/2020", "03/04/2021"] * 2, "y": list("abab")})
    with pytest.raises(ValueError, match="`date_order`") as caught:
        TableSVM().fit(rows, "y")
    assert "--" not in str(caught.value)
