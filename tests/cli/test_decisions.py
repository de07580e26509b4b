"""The command's held-out figures, thresholds and explanations."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from typer.testing import CliRunner

import hingeline
from hingeline.cli import app
from tests.files import HEART, PENGUINS, facts, predictions, refusal, run, table


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def loans(tmp_path):
    """One in ten is bad, more often at a high rate. The plain hinge is constant here."""
    random = np.random.default_rng(0)
    rate = random.normal(size=1000)
    label = np.where(rate + 2 * random.normal(size=1000) > 2.9, "bad", "good")
    return table(
        tmp_path / "loans.csv", rate=rate, day=np.arange(1000) // 2 * 3, who=np.arange(1000) // 4 * 7, y=label
    )


def test_what_is_not_given_is_chosen(model, loans):
    chosen = run("train", loans, "--target", "y", "-o", model)
    assert "Warning" not in chosen.stderr
    assert "rarely predicts it" in chosen.stdout
    assert hingeline.load(model).held_out_["auc"] > 0.68
    for options, C, loss in (
        (["-C", 3], 3, "squared_hinge"),
        (["--cv", 0], 1, "squared_hinge"),
        (["-C", 1, "--loss", "hinge"], 1, "hinge"),
    ):
        result = facts("train", loans, "--target", "y", *options, "-o", model)
        assert (result["C"], result["loss"], result["ramps"]) == (C, loss, False)
        assert (result["cross_validation"] is None) == ("--cv" in options)
    assert "hardly better than guessing" in run("train", loans, "--target", "y", *options, "-o", model).stdout
    assert "columns of a table" in refusal("train", HEART, "--ramps", "-o", model)
    assert facts("train", HEART, "--loss", "hinge", "-o", model)["loss"] == "hinge"


@pytest.mark.parametrize(("options", "split"), [(["--group", "who"], "groups"), (["--time", "day"], "time")])
def test_related_rows_are_kept_apart(model, loans, options, split):
    result = facts("train", loans, "--target", "y", *options, "--cv", 3, "-o", model)
    assert (result["cross_validation"]["split"], result["cross_validation"]["folds"]) == (split, 3)
    assert ("who" in result["columns"]) == (split == "time")


def test_the_summary_counts_what_it_filled_and_skipped(model):
    result = facts("train", PENGUINS, "--target", "sex", "--missing", "sex=NA", "-o", model)
    assert (result["rows"], result["skipped_rows"], result["filled"]) == (333, 11, {})
    printed = run("train", PENGUINS, "--target", "species", "-o", model).stdout
    assert "8 empty cells: 2 in 'bill_length_mm'" in printed


def test_a_threshold_is_saved_and_can_be_overridden(model, loans):
    threshold = facts("train", loans, "--target", "y", "--threshold", "f1", "-o", model)["threshold"]
    for options, cut in (([], threshold), (["--threshold", 0.7], 0.7)):
        rows = pd.DataFrame(predictions(model, loans, "--scores", "--top", 1, *options))
        assert (
            rows["prediction"].tolist() == np.where(rows["score"].astype(float) > cut, "good", "bad").tolist()
        )
        assert rows["top_1"].tolist() == rows["prediction"].tolist()
        result = facts("evaluate", model, loans, *options)
        expected = f1_score(pd.read_csv(loans)["y"], rows["prediction"], pos_label="bad")
        assert (result["positive"], result["f1"]) == ("bad", pytest.approx(expected))
        assert expected > 0.2
    assert facts("train", HEART, "--threshold", -0.25, "--cv", 0, "-o", model)["threshold"] == -0.25
    assert "two classes" in refusal("train", PENGUINS, "--target", "species", "--threshold", 1, "-o", model)
    assert "f1 or balanced_accuracy" in refusal("train", HEART, "--threshold", "best", "-o", model)


@pytest.mark.parametrize("target", ["species", "sex"])
def test_explanations_add_up_to_the_score(model, target):
    run("train", PENGUINS, "--target", target, "--missing", "sex=NA", "-o", model)
    rows = pd.DataFrame(predictions(model, PENGUINS, "--explain", "--scores")).drop(columns="prediction")
    rows = rows.astype(float)
    assert rows.filter(like="share_").shape[1] == 7
    assert np.allclose(
        rows["base"] + rows.filter(like="share_").sum(axis=1), rows.filter(like="score").max(axis=1)
    )
    run("train", HEART, "--cv", 0, "-o", model)
    assert "not trained on a table" in refusal("predict", model, HEART, "--explain")


def test_standard_input_and_exact_outputs(tmp_path, model):
    data = table(tmp_path / "a.csv", x=[0.5, 9.5] * 2, id=["-Nx3kQ9"] * 4, y=["+ve", "-ve"] * 2)
    run("train", data, "--target", "y", "-o", model)
    from_file = run("predict", model, data, "--keep", "id")
    assert "before 8 cells" in from_file.stderr
    piped = CliRunner().invoke(app, ["predict", str(model), "-", "--keep", "id"], input=data.read_text())
    assert piped.stdout == from_file.stdout
    expected = [{"prediction": label, "id": "-Nx3kQ9"} for label in ["+ve", "-ve"] * 2]
    for name in ("out.parquet", "out.jsonl"):
        assert "apostrophe" not in run("predict", model, data, "--keep", "id", "-o", tmp_path / name).stderr
    assert pd.read_parquet(tmp_path / "out.parquet").to_dict("records") == expected
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())) == expected
