"""The features of each kind of column, and what it says about them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import hingeline
from hingeline.io import modelfile
from hingeline.io.names import plain
from hingeline.io.readers import frame_batch
from hingeline.tables.cycles import CYCLES, whole_seconds
from hingeline.tables.encoder import Encoder
from tests.files import dense, scanned, table

SAVED = Path(__file__).with_name("saved")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.csv"


def kinds(path, **columns):
    encoder = scanned(table(path, other=np.sin(range(len(*columns.values()))), **columns)).encoder
    return {column.name: column.kind for column in encoder.columns} | encoder.left_out


def values(path, trained_on, cells):
    batch = frame_batch({"x": cells})
    return scanned(table(path, x=trained_on)).encoder.adapted(batch).columns[0].values(batch).tolist()


@pytest.mark.parametrize("name", ["v1-kinds", "v1-float32"])
def test_a_model_of_format_1_keeps_its_encoding(name, tmp_path):
    case, model = (
        json.loads((SAVED / "v1-scores.json").read_text())[name],
        hingeline.load(SAVED / f"{name}.model"),
    )
    model.save(tmp_path / "again")
    for opened in model, hingeline.load(tmp_path / "again"):
        np.testing.assert_allclose(
            opened.decision_function(case["table"]), case["scores"], rtol=0, atol=1e-13
        )


def test_an_empty_cell_is_flagged_and_counted(path):
    training = scanned(table(path, x=["1", "NA", "3", ""], full=[1, 3, 1, 3]))
    assert training.encoder.feature_names() == ["x", "x=(empty)", "full"]
    assert training.whole().X.tolist() == [[-1, 0, -1], [0, 1, 1], [1, 0, -1], [0, 1, 1]]
    assert training.filled == {"x": 2}


def test_cycles_are_the_calendars():
    seconds = np.random.default_rng(0).integers(-6e10, 2.5e11, 20_000)
    moments, counted = pd.DatetimeIndex(seconds.astype("datetime64[s]")), whole_seconds(seconds / 86400)
    for name, expected in {
        "hour": moments.hour,
        "weekday": moments.day_of_week,
        "month": moments.month - 1,
    }.items():
        assert np.array_equal(CYCLES[name].level(counted), expected)


@pytest.mark.parametrize(
    ("step", "form", "cycles"),
    [
        ("301h", "%Y-%m-%d %H:%M", ("hour", "weekday", "month")),
        ("2D", "%Y-%m-%d", ("weekday",)),
        ("MS", "%Y-%m", ("month",)),
        ("MS", "%b %Y", ("month",)),
        ("YS", "%Y-%m-%d", ()),
    ],
)
def test_a_date_has_the_cycles_that_it_shows(path, step, form, cycles):
    cells = pd.date_range("2001-01-01", periods=30, freq=step).strftime(form)
    assert scanned(table(path, x=cells)).encoder.columns[0].cycles == cycles


def test_times_of_day(path):
    cells = ["03:30", "12:00 AM", "12:15:36 p.m.", "6:00PM", "23:45:00.250", "30:00"]
    assert np.multiply(values(path, ["01:00", "22:00"], cells), 24) == pytest.approx(
        [3.5, 0, 12.26, 18, 23.75, 30]
    )


def test_thousands_and_millions(path):
    cells = ["$1.3M", "$19.4K", "$250", "-$2B"]
    assert values(path, cells, cells) == [1.3e6, 19_400, 250, -2e9]
    assert values(path, ["1.5k", "2M"], ["3k"]) == [3000]
    assert values(path, ["273.5 K", "300 K"], ["280 K"]) == [280]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("area", ["02134", "10001", "94110"] * 10, "category"),
        ("zip_code", [2134, 10001, 94110] * 10, "category"),
        ("zipper_length", [20, 35, 50] * 10, "number"),
        ("postcode", [f"{n * 977 % 3000:05}" for n in range(30)], "text"),
        ("name", [f"ford {'pinto torino'[n % 7 : 7 + n % 5]}" for n in range(30)], "text"),
        ("key", [f"{n * 987_654_321:x}" for n in range(1, 31)], "identifier"),
        ("CustomerNo", range(1000, 1030), "row number"),
        ("kept", [n for n in range(500, 545) if n % 4], "row number"),
        ("row.names", [n * n for n in range(30, 0, -1)], "identifier"),
        ("year", range(1990, 2020), "number"),
        ("price", [n * n for n in range(30)], "number"),
        ("source", ["web"] * 4, "constant"),
        ("experience", ["0.5", "1", "2", "some"] * 10, "category"),
        ("caught", [*(f"{n}:30" for n in range(24)), "9.12"], "time"),
        ("plan", ["none"] * 9 + ["bank", "store"], "category"),
    ],
)
def test_codes_names_and_counters(path, name, cells, kind):
    assert kinds(path, **{name: cells})[name] == kind


def test_words_keep_their_marks(path):
    words = scanned(table(path, x=["यह किताब", "बहुत"]), text=["x"]).encoder.columns[0].words
    assert set(words) == {"यह", "किताब", "बहुत", "यह किताब"}


@pytest.mark.parametrize("seed", range(3))
def test_any_text_is_scikit_learns_tf_idf(path, seed):
    random, pieces = np.random.default_rng(seed), [*"ab é.-_7\n\t\x1c\u2028\u00a0ß银😀", "  ", "THE "]
    texts = ["x" + "".join(random.choice(pieces, random.integers(25))) + "x" for _ in range(60)]
    halves = {"ngram_range": (1, 2), "token_pattern": r"\w+"}, {"analyzer": "char_wb", "ngram_range": (2, 5)}
    fitted = [
        TfidfVectorizer(preprocessor=plain, sublinear_tf=True, **half).fit(texts[:40]) for half in halves
    ]
    X = scanned(table(path, x=texts[:40]), text=["x"]).encoder.transform(frame_batch({"x": texts}))
    assert X.has_sorted_indices
    assert np.allclose(dense(X), np.hstack([dense(half.transform(texts)) for half in fitted]))


@pytest.mark.parametrize("text", [(), ("shop",)])
def test_ramps_and_effects(path, text):
    random = np.random.default_rng(0)
    columns = {
        "x": [*random.permutation(np.arange(1, 101) / 2), *[None] * 10],
        "few": random.integers(4, size=110),
        "day": pd.date_range("2020-01-01", periods=110, freq="100h").astype(str).tolist(),
        "shop": random.choice(["in town", "by post"], 110).tolist(),
    }
    training, batch = scanned(table(path, **columns), text=text), frame_batch(columns)
    X = training.whole().X
    ramped = training.encoder.with_ramps(X)
    modelfile.write(path, ramped.described())
    ramped = Encoder.restored(modelfile.read(path)[0])
    features = dense(ramped.transform(batch))
    assert np.array_equal(features, dense(ramped.add_ramps(X)))
    assert np.array_equal(features[:, : X.shape[1]], dense(X))
    assert ramped.owners[X.shape[1] :].tolist() == [0] * 6 + [2] * 6
    assert ramped.feature_names()[X.shape[1]] == "x: from 0.5 to 5"
    assert np.allclose(np.ptp(features[:, X.shape[1] :], axis=0), 1)

    coef = random.normal(size=(2, ramped.n_features))
    shares = [features @ (coef * (ramped.owners == n))[1] for n in range(3)]
    curve, empty = ramped.effects(0, coef)
    assert curve.values == pytest.approx([0.5, 5, 15, 25, 35, 45, 50])
    assert np.allclose(shares[0][:100], np.interp(columns["x"][:100], curve.values, curve.scores[:, 1]))
    assert np.allclose(shares[0][100:], empty.scores[0, 1])
    (trend, hour, weekday, month), days = ramped.effects(2, coef), pd.to_datetime(columns["day"]).as_unit("s")
    expected = np.interp(days.asi8, trend.values.astype(int), trend.scores[:, 1])
    expected += (hour.scores[days.hour] + weekday.scores[days.day_of_week] + month.scores[days.month - 1])[
        :, 1
    ]
    assert np.allclose(shares[2], expected)


def test_weights_place_knots_as_copies_do(path):
    x, weights = np.arange(12) ** 2 / 3, np.arange(12) % 4 + 1
    found = []
    for columns, options in ({"x": x, "w": weights}, {"weight": "w"}), ({"x": x.repeat(weights)}, {}):
        training = scanned(table(path, **columns), **options)
        X, _, row_weights = training.whole()
        found.append(training.encoder.with_ramps(X, row_weights).columns[0].knots)
    assert len(found[0]) == 6
    assert found[0] == pytest.approx(found[1])


def test_groups_and_times_go_with_the_rows(path):
    days = ["13/01/1970", "14/01/1970", "02/01/1970", "03/01/1970", "04/01/1970", "05/01/1970"]
    table(path, x=[0.5] * 6, g=["p", "q", "", "", "p", "q"], t=days, w=[1, 0, 1, 1, 1, 1], y=[*"aabab", ""])
    training = scanned(path, group="g", time="t", weight="w", drop=["t"])
    assert training.whole().X.shape == (4, 1)
    assert pd.factorize(training.groups)[0].tolist() == [0, 1, 2, 0]
    assert (training.times.tolist(), training.weightless, training.skipped) == ([12, 1, 2, 3], 1, 1)


def test_a_spelling_with_one_reading_is_read(path):
    assert values(path, ["1,5", "9,5"], ["2.5", "1.234"]) == [2.5, 1.234]
    assert values(path, ["1.5", "9.5"], ["1.234,567", "2"]) == [1234.567, 2]
    assert values(path, ["1970-01-13", "1970-03-01"], ["19.02.1970", "01.02.1970"]) == [49, 31]
    encoder = scanned(table(path, a=["1.234,5", "0,5"], b=["1,5", "3,5"])).encoder
    batch = frame_batch({"a": ["1.234"], "b": ["2.5"]})
    assert encoder.adapted(batch).columns[0].values(batch) == [1.234]
    with pytest.raises(ValueError, match="'2,5' in column 'x'"):
        values(path, ["1.5", "9.5"], ["2,5", "3.5"])


def test_a_column_that_showed_no_mark_follows_the_file(path):
    encoder = scanned(table(path, count=[7, 50_000], rate=["1.5", "3.5"])).encoder
    for count, rate in ("43,664", "2.5"), ("43.664", "2,5"), ("$43664", "2"):
        batch = frame_batch({"count": [count], "rate": [rate]})
        assert encoder.adapted(batch).columns[0].values(batch) == [43_664]


def test_a_spreadsheets_serial_days_are_dates(path):
    assert values(path, ["1970-01-01", "1970-01-09"], [25_570.5]) == [1.5]
    assert kinds(path, order_date=[45_000, 45_300])["order_date"] == "date"
    assert kinds(path, date=[20240131, 20240229])["date"] == "date"
    assert values(path, ["1970-01-01", "1970-01-09"], [19700103]) == [2]
    assert kinds(path, salary=[45_000, 45_300])["salary"] == kinds(path, day=[1, 31])["day"] == "number"


def test_what_training_settled_is_not_lost(path):
    born = values(path, [f"3/25/{year}" for year in range(70, 100)], ["3/25/55", "3/25/05"])
    assert np.array(born, int).astype("datetime64[D]").astype(str).tolist() == ["1955-03-25", "2005-03-25"]
    for cells in ["18%", "0.18"], [0.18]:
        with pytest.raises(ValueError, match=r"'0\.18' in column 'x' lacks the unit '%'"):
            values(path, ["2%", "30%"], cells)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"grams": ["NA", None]}, "'grams' is empty"),
        ({"shop": [None, None]}, "'shop' is empty"),
        ({"grams": [3.1, 4.2]}, "'3.1' in column 'grams' is far outside training's range, 3000 to 6000"),
    ],
)
def test_a_column_unlike_trainings_is_named(path, changed, message, recwarn):
    columns = {"grams": [3000, 6000], "shop": ["a", "b"]}
    encoder = scanned(table(path, **columns)).encoder
    encoder.transform(frame_batch(columns | {"grams": [2500, None]}))
    assert not recwarn
    with pytest.warns(UserWarning, match=message):
        encoder.transform(frame_batch(columns | changed))


def test_odd_values_are_listed_at_once_and_emptied_by_column(path):
    table(path, age=[1.5, 2.5, 3.5, "Unknown"], size=[1.5, "big", 2.5, 3], y=["a", "Unknown"] * 2)
    with pytest.raises(ValueError, match=r"'Unknown' in 'age'; 'big' in 'size'.*'age=Unknown'"):
        scanned(path)
    training = scanned(path, missing=["Age=Unknown", "big"])
    assert (training.labels.names, training.filled) == (["Unknown", "a"], {"age": 1, "size": 1})


def test_lists_as_python_prints_them(path):
    cells = ["[np.float64(0.5), np.float64(-1.0), np.float64(2.0)]", "array([1., 2., 3.], dtype=float32)"]
    assert scanned(table(path, x=cells)).whole().X.tolist() == [[0.5, -1, 2], [1, 2, 3]]
    with pytest.raises(ValueError, match="values were lost"):
        scanned(table(path, x=["[0.1 0.2 0.3 ... 0.4 0.5 0.6]"] * 2))
