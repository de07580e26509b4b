"""From cells to features."""

import pickle
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from hingeline.io import delimited
from hingeline.io.batch import coded
from hingeline.io.options import ColumnOptions, ReadOptions
from hingeline.io.readers import frame_batch
from hingeline.tables import meanings
from hingeline.tables.training import scan
from tests.files import PENGUINS, csv_text, dense, scanned, table, written

VALUES = [1234.5, -20.25, 0.5, 1234567.0]
MOMENTS = [datetime(2024, 1, 31, 15, 4, 5) + timedelta(days=17 * n, hours=5 * n) for n in range(6)]
WORDS = ["my", "card", "was", "lost", "and", "the", "money", "is", "late", "so", "please", "help"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.csv"


def raw_values(path, **options):
    training = scanned(path, **options)
    column = training.encoder.columns[0]
    return training.whole().X[:, 0] * column.scale + column.mean


def sentences(count, length=7):
    random = np.random.default_rng(0)
    return [" ".join(random.choice(WORDS, length)) for _ in range(count)]


@pytest.mark.parametrize(
    "cells",
    [
        ["1.2345e3", "-20.25", "+.5", "1234567."],
        ["1,234.5", "\u221220.25", "\uff10.\uff15", "12,34,567"],
        ["1.234,5", "(20,25)", "0,5", "1.234.567"],
        ["1\u00a0234,5", "20,25-", ",5", "1 234 567"],
        ["$1,234.50", "-$20.25", "$0.50", "$1,234,567"],
        ["1234,5 €", "-20,25 €", "0,5€", "1234567"],
        ["1'234.5 kg", "-20.25 kg", "0.5 kg", "1234567 kg"],
    ],
)
def test_spellings_of_numbers(path, cells):
    assert raw_values(table(path, x=cells)) == pytest.approx(VALUES)


def test_gaps_are_filled_with_the_mean(path):
    cells = ["1", "NA", "", "n/a", "#DIV/0!", "?", "-999", "5"]
    assert raw_values(table(path, x=cells), missing=["-999"]) == pytest.approx([1, 3, 3, 3, 3, 3, 3, 5])


def test_a_late_fraction_keeps_its_value(path, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_BYTES", 20_000)
    for last in ("0.4", "0,4"):
        assert raw_values(table(path, x=[*range(30_000), last]))[-2:] == pytest.approx([29_999, 0.4])


def test_an_unclear_mark_follows_other_columns_or_is_asked_about(path):
    def semicolons(other):
        return written(
            path, csv_text([["x", "z", "y"], ["1.234", other, "a"], ["987", 1, "b"]], delimiter=";")
        )

    assert raw_values(semicolons("2,5")) == pytest.approx([1234, 987])
    assert raw_values(semicolons("2.5")) == pytest.approx([1.234, 987])
    assert raw_values(semicolons("2"), decimal=",") == pytest.approx([1234, 987])
    assert raw_values(table(path, x=["1.234", "987"])) == pytest.approx([1.234, 987])
    for unclear in (lambda: semicolons("2"), lambda: table(path, x=["1,234", "987"])):
        with pytest.raises(ValueError, match="--decimal"):
            scanned(unclear())


@pytest.mark.parametrize("stray", ["about 7", "inf", "1,5", "7 kg"])
def test_a_stray_cell_among_numbers_is_named(path, stray):
    with pytest.raises(ValueError, match=f"line 5: '{stray}' in column 'x' is not a finite number"):
        scanned(table(path, x=[1.5, 2.5, 3.5, stray]))


def test_measurements_among_notes_do_not_become_categories(path):
    table(path, x=[*np.arange(30) * 1.5, *["not measured"] * 70])
    with pytest.raises(ValueError, match="'not measured' in column 'x'"):
        scanned(path)
    assert scanned(path, missing=["not measured"]).encoder.columns[0].mean == 21.75


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.250Z",
        "%Y/%m/%d %H:%M:%S UTC",
        "%d.%m.%Y %H:%M:%S",
        "%m/%d/%y %I:%M:%S %p",
        "%d %b %Y, %H:%M:%S",
        "%B %d, %Y %H:%M:%S +00:00",
    ],
)
def test_spellings_of_dates(path, form):
    days = [moment.replace(tzinfo=UTC).timestamp() / 86400 for moment in MOMENTS]
    cells = [moment.strftime(form) for moment in MOMENTS]
    assert raw_values(table(path, x=cells)) == pytest.approx(days, abs=1e-9, rel=0)


def test_zones_are_converted(path):
    cells = ["1970-01-02T06:00+06:00", "1970-01-01 18:00:00-06"]
    assert raw_values(table(path, x=cells)).tolist() == [1, 1]


def test_the_order_of_dates_is_settled_in_training(path):
    later = frame_batch({"x": ["02/03/1970", "1970-01-05"]})
    for cells, day in ((["13/01/1970", "01/01/1970"], 60), (["01/13/1970", "01/01/1970"], 33)):
        assert scanned(table(path, x=cells)).encoder.columns[0].values(later).tolist() == [day, 4]
    with pytest.raises(ValueError, match="'02/03/1970' in column 'x' is not a date"):
        scanned(table(path, x=["1970-01-13", "1970-01-01"])).encoder.transform(later)
    table(path, x=["01/02/1970", "02/01/1970"])
    with pytest.raises(ValueError, match="--date-order"):
        scanned(path)
    assert raw_values(path, date_order="dmy").tolist() == [31, 1]
    with pytest.raises(ValueError, match="'31/02/1970' in column 'x' is not a date"):
        scanned(table(path, x=["13/01/1970", "14/01/1970", "31/02/1970"]))


def test_what_columns_mean(path):
    random = np.random.default_rng(0)
    columns = {
        "income": [*random.integers(10**6, size=96), *[7] * 4],
        "ticket": [f"{'A/' * (n % 4 == 0)}{n % 76 * 37}" for n in range(100)],
        "rooms": ["1", "2", "3", "4+"] * 25,
        "review": sentences(100),
        "title": sentences(100, 3),
        "full name": sentences(100, 3),
        "chinese": ["我的银行卡还没有送到请帮忙"[n % 3 :] for n in range(100)],
        "row": random.permutation(100),
        "userId": random.integers(10**9, size=100),
        "shop_id": random.integers(5, size=100),
        "nothing": ["", "NA"] * 50,
    }
    encoder = scanned(table(path, **columns)).encoder
    assert {column.name: column.kind for column in encoder.columns} == {
        **{"income": "number", "rooms": "category", "shop_id": "category"},
        **dict.fromkeys(["review", "title", "full name", "chinese"], "text"),
    }
    identifiers = dict.fromkeys(["ticket", "userId"], "identifier")
    assert encoder.left_out == {**identifiers, "row": "row number", "nothing": "empty"}
    told = scanned(path, text=["ticket"], categorical=["Income"], numeric=["row"], drop=["review"]).encoder
    kinds = {column.name: column.kind for column in told.columns}
    assert (kinds["ticket"], kinds["income"], kinds["row"]) == ("text", "category", "number")
    assert told.left_out["review"] == "dropped"
    with pytest.raises(ValueError, match="two roles"):
        scanned(path, text=["y"])


def test_an_embedding_written_as_text(path):
    cells = ["[1.5, -2, 3e-1]", "", "[ 4.  5.\n  6.]"]
    assert scanned(table(path, x=cells)).whole().X.tolist() == [[1.5, -2, 0.3], [0, 0, 0], [4, 5, 6]]


def test_categories_are_matched_as_people_spell_them(path):
    encoder = scanned(table(path, x=["Aa"] * 4 + ["aa"] * 3 + ["NA"] * 2 + ["7"])).encoder
    assert encoder.columns[0].levels == ["Aa", "aa", "NA", "7"]
    later = frame_batch({"X": ["aa", " AA", None, "7.0", "new"]})
    assert encoder.transform(later).tolist() == [
        [0, 1, 0, 0],
        [1, 0, 0, 0],
        [0, 0, 1, 0],
        [0, 0, 0, 1],
        [0] * 4,
    ]


def test_too_many_categories_are_refused(path, monkeypatch):
    monkeypatch.setattr(meanings, "MAX_CATEGORIES", 10)
    with pytest.raises(ValueError, match="'x' is past the limit"):
        scanned(table(path, x=[f"c{n % 11}" for n in range(100)]))


def test_text_is_scikit_learns_tf_idf(path):
    texts = [*sentences(30), "", "Help! HELP"]
    words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+", sublinear_tf=True)
    runs = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    expected = np.hstack([dense(half.fit_transform(texts)) for half in (words, runs)])
    assert np.allclose(dense(scanned(table(path, x=texts)).whole().X), expected)


@pytest.mark.filterwarnings("ignore:The label")
@pytest.mark.parametrize(
    "labels", [["no", "yes"], ["F", "T"], ["1.1", "1.10"], ["NA", "b"], ["-1", "+1"], ["9", "10"]]
)
def test_labels_are_kept_as_written(path, labels):
    training = scanned(table(path, x=[0.5] * 5, y=[*labels[::-1], "", *labels]))
    assert (training.labels.names, training.skipped) == (labels, 1)


def test_doubtful_labels_are_pointed_out(path):
    for labels, advice in (
        (["0", "1", "1.0"], "same number as the label '1'"),
        (["0", "1", "?"], "--missing"),
    ):
        with pytest.warns(UserWarning, match=advice):
            scanned(table(path, x=[1, 2, 3], y=labels))
    assert scanned(path, missing=["?"]).skipped == 1


def test_a_rare_spelling_of_a_label_is_asked_about(path):
    table(path, x=[0.5] * 12, y=["cat"] * 9 + ["Cat", "caf\u00e9", "cafe\u0301"])
    with pytest.raises(ValueError, match="'cat' on 9 rows and 'Cat' on 1"):
        scanned(path)
    assert scanned(path, exact_labels=True).labels.names == ["Cat", "café", "cat"]


def test_weights_count_as_copies(path):
    weighted = scanned(table(path, x=[1.5, 4, 9, 7], w=[3, 1, 0, 2], y="abca"), weight="w")
    copies = scanned(table(path, x=[1.5, 1.5, 1.5, 4, 7, 7], y="aaabaa"))
    X, y, weights = weighted.whole()
    assert np.allclose(np.repeat(X, weights.astype(int), axis=0), copies.whole().X)
    assert y.tolist() == ["a", "b", "a"]
    with pytest.raises(ValueError, match="line 3: '-1' in column 'w' is not a weight"):
        scanned(table(path, x=[1, 2], w=[1, -1]), weight="w")


def test_shards_are_encoded_like_one_file(tmp_path):
    header, *lines = PENGUINS.read_text().splitlines()
    rows = [f"{line},{text}" for line, text in zip(lines, sentences(len(lines)), strict=True)]
    cuts = {"all": rows, "one class": rows[:100], "empty": [], "rest": rows[100:]}
    whole, *shards = (
        written(tmp_path / f"{name}.csv", "\n".join([header + ",note", *cut])) for name, cut in cuts.items()
    )
    training = pickle.loads(pickle.dumps(scan(shards, "species", ReadOptions())))
    assert list(training.rows.values()) == [100, 0, 244]
    assert np.allclose(dense(training.whole().X), dense(scanned(whole, "species").whole().X))
    written(shards[1], header.replace("island", "isle") + ",note\n" + rows[0])
    with pytest.raises(ValueError, match=r"empty\.csv has no column 'island'"):
        scan(shards, "species")


@pytest.mark.parametrize(
    ("trained_on", "cell", "mark", "value"),
    [
        (["1", "9"], "1,125", ",", 1.125),
        (["1,5", "9,5"], "5.125", ".", 5.125),
        (["1", "9"], "1,125", ".", 1125),
    ],
)
def test_a_mark_that_training_never_saw_is_not_guessed(path, trained_on, cell, mark, value):
    encoder, batch = scanned(table(path, a=trained_on)).encoder, frame_batch({"a": [cell]})
    with pytest.raises(ValueError, match="--decimal"):
        encoder.transform(batch)
    assert encoder.adapted(batch, ColumnOptions(decimal=mark)).columns[0].values(batch) == [value]


def test_thousands_that_training_saw_are_read(path):
    column = scanned(table(path, a=["1,200.5", "9"])).encoder.columns[0]
    assert column.values(frame_batch({"a": ["1,125"]})) == [1125]


@pytest.mark.parametrize(("separator", "weight"), [(";", "1.000"), ("\t", "1,250")])
def test_a_weight_that_fits_both_marks_is_not_guessed(path, separator, weight):
    written(path, csv_text([["a", "w", "y"], ["1,5", weight, "p"], ["2,5", "5", "q"]], delimiter=separator))
    read = ReadOptions(separator=separator)
    with pytest.raises(ValueError, match=r"'w'.*--decimal"):
        scanned(path, read=read, weight="w")
    weights = scanned(path, read=read, weight="w", decimal=",").whole()[2]
    assert weights.tolist() == [1000 if separator == ";" else 1.25, 5]


@pytest.mark.parametrize("form", ["{} km/h", "{} m²", "USD {}", "{} years"])
def test_longer_units(path, form):
    assert raw_values(table(path, a=list(map(form.format, VALUES)))) == pytest.approx(VALUES)


def test_an_offset_after_gmt(path):
    cells = ["1970-01-02 01:00 GMT+1", "1970-01-02 22:00 UTC-02:00"]
    assert raw_values(table(path, a=cells)) == pytest.approx([1, 2])


def test_two_digit_years_do_not_land_in_the_far_future(path):
    with pytest.raises(ValueError, match="two digits"):
        scanned(table(path, born=["15/03/68", "15/03/69"]))
    assert raw_values(table(path, due=["15/03/2068", "15/03/1969"])) == pytest.approx([35868, -292])


def test_a_row_of_units_or_of_means_is_named(path):
    counts, labels = [n % 5 for n in range(40)], ["a", "b"] * 20
    with pytest.raises(ValueError, match="line 2: 'count'"), pytest.warns(UserWarning, match="only row"):
        scanned(table(path, n=["count", *counts], y=["class", *labels]))
    with pytest.warns(UserWarning, match="line 42 is the only row of class '30'"):
        scanned(table(path, n=[*counts, 80], y=[*labels, 30]))


def test_stray_quotes_that_swallow_rows_are_named(path):
    written(path, 't,a,y\nok,1,n\n"big,2,n\nok,3,n\n12",8,y\nok,9,y\n')
    with pytest.warns(UserWarning, match="line 3: a quoted cell runs over 3 lines"):
        scanned(path)


def test_a_column_of_unseen_categories_is_named(path):
    encoder = scanned(table(path, flag=["FALSE", "TRUE"] * 2)).encoder
    with pytest.warns(UserWarning, match="none of the values in column 'flag'"):
        encoder.transform(frame_batch({"flag": ["0", "1"] * 2}))


def test_labels_in_other_spellings(path):
    with pytest.warns(UserWarning, match="from the label 'No' only in its spelling"):
        scanned(table(path, a=[1, 2, 3], y=["no", "No", "yes"]))
    assert scanned(table(path, a=[1, 2], y=["+1.0", "-1.0"])).labels.names == ["-1.0", "+1.0"]
    labels = scanned(table(path, a=[1, 2], y=["0,0", "1,0"])).labels
    assert labels.indices(coded(frame_batch({"y": ["1", "0.0"]})["y"])).tolist() == [1, 0]
