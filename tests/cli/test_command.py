import csv
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_svmlight_file

import hingeline
from hingeline import LinearSVM
from hingeline.cli.answers import Answers
from hingeline.io import delimited
from hingeline.tables import inputs
from tests.files import HEART, PENGUINS, facts, predictions, refusal, run, table, written

QUICK = ("--cv", 0)


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model"


@pytest.fixture(scope="module")
def penguin_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("penguins") / "model"
    run("train", PENGUINS, "--target", "species", "--probability", *QUICK, "-o", path)
    return path


def test_the_summary_keeps_the_gap_apart_from_quality(model):
    data, fit, quality = (
        run("train", PENGUINS, "--target", "species", "-o", model).stdout.strip().split("\n\n")
    )
    assert "'island', 'sex' (one-hot)" in data
    assert "gap" in fit
    assert "accuracy" not in fit
    assert "cross-validated accuracy" in quality
    assert "44.2%" in quality  # 152 of 344 are Adelie


def test_options_reach_the_estimator(model):
    options = [
        "-C",
        0.5,
        "--loss",
        "squared_hinge",
        "--no-fit-intercept",
        "--class_weight",
        "-1=2",
        "--tol",
        1e-8,
    ]
    result = facts("train", HEART, *options, "-o", model)
    X, y = load_svmlight_file(HEART)
    expected = LinearSVM(0.5, loss="squared_hinge", fit_intercept=False, class_weight={-1: 2}, tol=1e-8).fit(
        X, y
    )
    assert result["objective"] == pytest.approx(expected.objective_, rel=1e-7)
    assert [result[key] for key in ("rows", "features", "classes", "converged")] == [270, 13, 2, True]
    assert 0.75 < result["cross_validation"]["accuracy"] < result["training_accuracy"]
    assert np.allclose(hingeline.load(model).coef_, expected.coef_, atol=1e-3)
    assert facts("evaluate", model, HEART)["accuracy"] == pytest.approx(expected.score(X, y))
    assert [row["prediction"] for row in predictions(model, HEART)] == [
        f"{k:+.0f}" for k in expected.predict(X)
    ]


def test_hard_margin(tmp_path, model):
    assert facts("train", written(tmp_path / "a", "-1 1:0\n1 1:4\n"), "-C", "inf", "-o", model)[
        "objective"
    ] == pytest.approx(1 / 8)
    [row] = predictions(model, written(tmp_path / "b", "1:6\n"), "--scores", "--distance")
    assert (float(row["score"]), float(row["distance"])) == pytest.approx((2, 4))
    assert "not linearly separable" in refusal("train", HEART, "-C", "inf", "-o", model)


def test_libsvm_files_of_other_widths(tmp_path, model):
    run("train", written(tmp_path / "train", "1 1:1 5:1\n-1 1:-1 2:1\n"), "-o", model)
    short = run("predict", model, written(tmp_path / "short", "1 1:2 3:1\n"), "--scores")
    long = run("predict", model, written(tmp_path / "long", "1 1:2 3:1 7:9\n"), "--scores")
    assert short.stdout == long.stdout
    assert "up to 7" in long.stderr
    assert "up to" not in short.stderr
    assert "--index-base" in refusal("predict", model, zero := written(tmp_path / "zero", "1 0:2 2:1\n"))
    assert run("predict", model, zero, "--index-base", 0, "--scores").stdout == short.stdout


def test_predict_adds_what_is_asked_for(penguin_model, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_BYTES", 3000)
    monkeypatch.setattr(inputs, "MAX_SCORES", 100)
    rows = pd.DataFrame(
        predictions(penguin_model, PENGUINS, "--probabilities", "--top", 2, "--keep", "Island")
    )
    frame, loaded = pd.read_csv(PENGUINS), hingeline.load(penguin_model)
    assert rows.columns[0] == "prediction"
    assert rows["prediction"].tolist() == rows["top_1"].tolist() == loaded.predict(frame).tolist()
    assert rows["Island"].tolist() == frame["island"].tolist()
    probabilities = rows.filter(like="probability_").astype(float).to_numpy()
    assert np.allclose(probabilities, loaded.predict_proba(frame))
    assert rows["top_2"].tolist() == loaded.classes_[probabilities.argsort()[:, 1]].tolist()


def test_a_table_to_predict_on_may_differ(tmp_path, penguin_model):
    frame, path = pd.read_csv(PENGUINS)[::50].drop(columns="species"), tmp_path / "new.csv"
    expected = hingeline.load(penguin_model).predict(frame.assign(island=None)).tolist()
    frame.assign(note="x", island="Atlantis").to_csv(path, sep=";", decimal=",")
    assert [row["prediction"] for row in predictions(penguin_model, path)] == expected
    assert [row["prediction"] for row in predictions(penguin_model, path, "--decimal", ",")] == expected
    frame.drop(columns="year").to_csv(path)
    assert "no column 'year'" in refusal("predict", penguin_model, path)
    frame[:0].to_csv(path)
    assert run("predict", penguin_model, path).stdout == "prediction\n"


def test_one_column_of_text(tmp_path, model):
    texts = ["where is my card, please; help", "I want my money back | now"] * 3
    run("train", table(tmp_path / "a.csv", text=texts), "--target", "y", *QUICK, "-o", model)
    new = written(tmp_path / "b.csv", 'text\nmy card; where is it\n"money, back"\nmy money, now\n')
    assert [row["prediction"] for row in predictions(model, new)] == ["a", "b", "b"]


def test_evaluate_counts_unknown_and_missing_labels(tmp_path, penguin_model):
    frame = pd.read_csv(PENGUINS)[:10].rename(columns={"species": "truth"})
    frame.loc[:2, "truth"] = ["Emperor", None, "Gentoo"]
    frame.to_parquet(path := tmp_path / "a.parquet")
    result = facts("evaluate", penguin_model, path, "--target", "truth")
    assert [result[key] for key in ("rows", "skipped_rows", "unknown_labels")] == [9, 1, 1]
    assert result["accuracy"] == pytest.approx(7 / 9)
    assert result["confusion"] == [[7, 0, 0], [0, 0, 0], [1, 0, 0]]
    assert "'Emperor'" in run("evaluate", penguin_model, path, "--target", "truth").stderr


def test_an_estimator_saved_from_python(tmp_path, model):
    frame = pd.DataFrame({"a": [0.0, 1, 5, 6], "b": [1.0, 0, 1, 0]})
    LinearSVM().fit(frame, ["no", "no", "yes", "yes"]).save(model)
    path = table(tmp_path / "a.csv", b=[1, 1], a=[0, 7], y=["no", "yes"])
    assert facts("evaluate", model, path, "--target", "y")["accuracy"] == 1
    assert "line 3: the model needs a number in 'a'" in refusal(
        "predict", model, table(path, b=[1, 1], a=[0, ""])
    )
    np.savez(tmp_path / "a.npz", X=frame.to_numpy(), y=["no", "no", "no", "yes"])
    assert facts("evaluate", model, tmp_path / "a.npz")["accuracy"] == 0.75


def test_shards(tmp_path, model):
    lines = HEART.read_text().splitlines(keepends=True)
    (folder := tmp_path / "shards").mkdir()
    for number, part in enumerate([lines[:100], [], lines[100:]]):
        written(folder / f"part-{number}", "".join(part))
    whole = facts("train", HEART, *QUICK, "-o", model)["objective"]
    assert facts("train", folder, *QUICK, "-o", model)["objective"] == whole
    assert run("predict", model, folder / "part-*").stdout == run("predict", model, HEART).stdout


def test_texts_stay_text(tmp_path, model):
    labels = ["<script>", "=1+1", '"; drop', "[red]x[/]", "\x1b[2Jx", "-1"]
    path = table(tmp_path / "a.csv", **{"@sum": np.arange(12) // 2 * 10, "y": np.repeat(labels, 2)})
    summary = run("train", path, "--target", "y", "-C", 1000, *QUICK, "-o", model).stdout
    summary += run("evaluate", model, path).stdout
    assert "[red]x[/]" in summary
    assert "\x1b" not in summary
    run("predict", model, path, "--keep", "y", "--keep", "@sum", "-o", tmp_path / "out.csv")
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header == ["prediction", "y", "'@sum"]
    assert [row[:2] for row in rows[::2]] == [["'=1+1" if label == "=1+1" else label] * 2 for label in labels]
    run("report", model, path, "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page


def test_an_output_never_overwrites_an_input(tmp_path, model):
    data = written(tmp_path / "data", HEART.read_bytes())
    os.link(data, link := tmp_path / "link")
    run("train", data, *QUICK, "-o", model)
    before = model.read_bytes()
    for command in (
        ("train", data, "-o", link),
        ("train", tmp_path / "dat*", "-o", tmp_path / "." / "data"),
        ("predict", model, data, "-o", data),
        ("predict", model, data, "-o", model),
        ("report", model, "-o", model),
        ("export", model, "--to", "liblinear", "-o", model),
    ):
        assert "would overwrite the input" in refusal(*command)
    assert (data.read_bytes(), model.read_bytes()) == (HEART.read_bytes(), before)


def test_a_failed_or_interrupted_run_leaves_the_old_output(tmp_path, penguin_model, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_BYTES", 1000)
    (folder := tmp_path / "out").mkdir()
    output, broken = (
        written(folder / "old", "old"),
        written(tmp_path / "a.csv", PENGUINS.read_text() + "1,2\n"),
    )
    assert "line 346" in refusal("predict", penguin_model, broken, "-o", output)
    refusal("train", broken, "--target", "species", "-o", output)
    refusal("export", penguin_model, "--to", "liblinear", "-o", output)
    monkeypatch.setattr(Answers, "_columns", lambda *_: signal.raise_signal(signal.SIGINT))
    refusal("predict", penguin_model, PENGUINS, "-o", output)
    assert [file.read_text() for file in folder.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nothing.csv"], "No data file found"),
        ([PENGUINS], "--target"),
        ([PENGUINS, "--target", "kind"], "no column 'kind'"),
        ([PENGUINS, "--target", "bill_length_mm"], "continuous"),
        ([PENGUINS, "--target", "species", "--encoding", "klingon"], "no text encoding"),
        ([PENGUINS, "--target", "species", "--separator", "::"], "one ASCII character"),
        ([PENGUINS, "--target", "species", "--separator", '"'], "must differ"),
        ([PENGUINS, HEART], "cannot be read as one"),
        ([HEART, "--target", "y"], "no named columns"),
        ([HEART, "-C", "-1"], "positive number"),
        ([HEART, "--tol", "-1"], "tol"),
        ([HEART, "--class-weight", "7=2"], "The labels are '-1', '+1'"),
    ],
)
def test_a_mistake_gets_one_plain_message(model, arguments, message):
    assert message in refusal("train", *arguments, "-o", model)
    assert not model.exists()


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "hingeline", *map(str, arguments)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines if "." in line}


def test_only_the_needed_libraries_are_imported(model):
    assert not imported_by("train", "--help") & {"numpy", "rich"}
    libraries = imported_by("train", HEART, *QUICK, "-o", model)
    assert "sklearn" in libraries
    assert not libraries & {"polars", "chardet", "clevercsv", "matplotlib", "dask"}
