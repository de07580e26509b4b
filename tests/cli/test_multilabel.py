"""The command on several labels to a row."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import f1_score, ndcg_score

import hingeline
from hingeline import MultiLabelSVM, TableSVM, plots
from hingeline.plots.report import write_report
from tests.files import HEART, facts, predictions, refusal, run, table, written
from tests.tagged import tagged

PLAIN = ("-C", 4, "--cv", 0)
TOPICS = {"art": "paint", "sci fi": "robot", "=war<b>": "tank"}


def libsvm(path, X, Y):
    counts = f"{X.shape[0]} {X.shape[1]} {Y.shape[1]}\n"
    dump_svmlight_file(sparse.csr_matrix(X), sparse.csr_matrix(Y), str(path), multilabel=True)
    return written(path, counts + path.read_text())


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def stories():
    flags = np.random.default_rng(0).random((80, 3)) < 0.4
    tags = [sorted(np.array(list(TOPICS))[row].tolist()) for row in flags]
    texts = [" ".join(["a story of the", *map(TOPICS.get, row)]) for row in tags]
    return pd.DataFrame({"plot": texts, "tags": tags})


def test_every_figure_agrees_with_scikit_learn(tmp_path, model):
    X, Y = tagged(0, n_rows=200)
    Y[:150, 19], Y[150:155] = 0, 0  # a label that training never sees, and rows without any
    Y[160:170, 19] = 1
    train, test = libsvm(tmp_path / "a.txt", X[:150], Y[:150]), libsvm(tmp_path / "b.txt", X[150:], Y[150:])
    result, expected = facts("train", train, *PLAIN, "-o", model), MultiLabelSVM(4).fit(X[:150], Y[:150, :19])
    assert (result["multilabel"], result["classes"], result["converged"]) == (True, 19, True)
    assert result["objective"] == pytest.approx(expected.objective_, rel=1e-4)

    true, scores = Y[150:], hingeline.load(model).decision_function(X[150:])
    scores = np.column_stack([scores, np.full(50, -99)])
    order, result = np.argsort(-scores), facts("evaluate", model, test, "--top", 1, "--top", 4)
    for k in (1, 4):
        hits = np.take_along_axis(true, order[:, :k], 1).sum(axis=1)
        assert result["precision_at"][str(k)] == pytest.approx(hits.mean() / k)
        assert result["recall_at"][str(k)] == pytest.approx(np.mean(hits / np.maximum(true.sum(axis=1), 1)))
        assert result["ndcg_at"][str(k)] == pytest.approx(ndcg_score(true, scores, k=k))
    assert result["baseline_at"]["1"] == pytest.approx(true[:, :19].mean(axis=0).max())
    assert result["micro_f1"] == pytest.approx(f1_score(true, scores > 0, average="micro"))
    macro = f1_score(true[:, :19], scores[:, :19] > 0, average="macro", zero_division=np.nan)
    assert result["macro_f1"] == pytest.approx(macro)
    assert (result["unknown_labels"], result["rows"]) == (true[:, 19].sum(), 50)
    assert "never saw: '19'" in run("evaluate", model, test).stderr

    rows = predictions(model, test, "--top", 2, "--threshold", -0.3)
    assert [row["prediction"] for row in rows] == [
        ",".join(map(str, np.flatnonzero(s > -0.3))) for s in scores
    ]
    assert [int(row["top_2"]) for row in rows] == order[:, 1].tolist()
    assert [float(row["top_1_score"]) for row in rows] == pytest.approx(scores.max(axis=1))


@pytest.mark.parametrize("form", ["lists", "separated", "flags", "fasttext"])
def test_a_tables_model_keeps_its_encoding(tmp_path, model, stories, form):
    path, tags, column = tmp_path / "a.csv", stories["tags"].tolist(), "plot"
    options = ["--target", "y", "--text", "plot"]
    if form == "fasttext":
        tags, options, column = [[tag.replace(" ", "-") for tag in row] for row in tags], [], "text"
        lines = (
            " ".join([*(f"__label__{tag}" for tag in row), text])
            for row, text in zip(tags, stories["plot"], strict=True)
        )
        path = written(tmp_path / "a.txt", "\n".join(lines))
    elif form == "flags":
        stories[["plot"]].assign(**{name: [int(name in row) for row in tags] for name in TOPICS}).to_csv(
            path, index=False
        )
        options[:2] = [word for name in TOPICS for word in ("--target", name)]
    else:
        table(path, plot=stories["plot"], y=list(map(json.dumps if form == "lists" else "|".join, tags)))
        options += ["--tag-separator", "|"] * (form == "separated")
    assert facts("train", path, *options, "-o", model)["cross_validation"]["micro_f1"] == 1
    assert facts("evaluate", model, path)["macro_f1"] == 1
    assert hingeline.load(model).predict({column: stories["plot"]}) == tags
    for name, read in (("a.parquet", pd.read_parquet), ("a.json", pd.read_json)):
        run("predict", model, path, "-o", tmp_path / name)
        assert list(map(list, read(tmp_path / name)["prediction"])) == tags
    assert not any(row["prediction"].startswith("=") for row in predictions(model, path))
    run("report", model, path, "-o", page := tmp_path / "a.html")
    assert "=war&lt;b&gt;" in page.read_text()
    assert "<code>tank</code>" in page.read_text()


def test_a_table_in_python(tmp_path, stories):
    tags = stories["tags"].tolist()
    fitted = TableSVM(MultiLabelSVM(10), text="plot").fit(stories, "tags")
    assert (fitted.predict(stories), fitted.score(stories, "tags")) == (tags, 1)
    assert fitted.score(stories[:2], [[*tags[0], "new"], tags[1]]) == 0.5
    assert clone(fitted).fit(stories[["plot"]], tags).held_out_["micro_f1"] == 1
    write_report(fitted, page := tmp_path / "a.html", stories, tags)
    assert "Quality on the rows given" in page.read_text()
    assert [ax.get_title("left") for ax in plots.features(fitted, classes=["art"]).axes] == ["art"]
    with pytest.raises(ValueError, match="one class a row"):
        plots.curves(fitted)


def test_labels_with_commas_stay_apart(tmp_path, model):
    path = table(tmp_path / "a.csv", x=[0, 5] * 4, y=["a,b;c", ""] * 4)
    run("train", path, "--target", "y", "--tag-separator", ";", *PLAIN, "-o", model)
    assert [json.loads(row["prediction"]) for row in predictions(model, path)[:2]] == [["a,b", "c"], []]
    assert not predictions(model, written(path, "x\n"), "--top", 1)


def test_the_held_out_figures_of_noise_are_chance(tmp_path, model):
    random = np.random.default_rng(0)
    X, Y = random.normal(size=(150, 200)), random.random((150, 10)) < 0.3
    path = libsvm(tmp_path / "a.txt", np.vstack([X, X]), np.vstack([Y, Y]).astype(int))
    held_out = facts("train", path, "-o", model)["cross_validation"]
    assert (held_out["rows"], held_out["split"]) == (300, "copies")
    assert 0.2 < held_out["precision_at"]["3"] < 0.4
    assert facts("evaluate", model, path)["micro_f1"] > 0.5


def test_pruning_thresholds_and_probabilities(tmp_path, model):
    X, Y = tagged(1)
    path, options = libsvm(tmp_path / "a.txt", X, Y), {"prune": 0.3, "threshold": "f1", "probability": True}
    result = facts("train", path, *PLAIN, "--prune", 0.3, "--threshold", "f1", "--probability", "-o", model)
    expected = MultiLabelSVM(4, **options).fit(X, Y).densify()
    assert (result["nonzero_weights"], result["threshold"]) == (np.count_nonzero(expected.coef_), "f1")
    assert hingeline.load(model).threshold_ == pytest.approx(expected.threshold_, abs=1e-2)
    every, best = (predictions(model, path, "--probabilities", *more)[0] for more in ([], ["--top", 1]))
    assert float(best["top_1_probability"]) == pytest.approx(float(every[f"probability_{best['top_1']}"]))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("fasttext.txt", "__label__good the soup was hot\n__label__bad the soup was cold\n" * 2 + "\n"),
        ("extreme.txt", "4 3 2\n0 0:1 2:1\n1 1:1\n0 0:2\n1 1:2 2:1\n"),
    ],
)
def test_these_formats_are_multilabel_unless_told_otherwise(tmp_path, model, name, content):
    path = written(tmp_path / name, content)
    assert "--no-multilabel" in run("train", path, "-o", model).stdout
    assert facts("evaluate", model, path)["precision_at"] == {"1": 1, "2": 0.5}
    assert not facts("train", path, "--no-multilabel", "-o", model)["multilabel"]
    assert facts("evaluate", model, path)["accuracy"] == 1


def test_doubtful_lists_are_pointed_out(tmp_path, model):
    path = written(tmp_path / "a.svm", "1 1:1\n2 2:1\n1,2 3:1\n")
    assert "line 3" in (message := refusal("train", path, "-o", model))
    assert "--multilabel" in message
    assert facts("train", path, "--multilabel", "-o", model)["multilabel"]
    for labels, is_list in (
        (["a", "a|b", "b|c", "c"], True),
        (["[1]", "[1, 2]", "[2, 1]"], True),
        (["Lyon, FR", "Nice, FR", "Rome"], False),
    ):
        path = table(tmp_path / "a.csv", x=np.arange(4 * len(labels)) % 5, y=labels * 4)
        assert (
            "--tag-separator" in run("train", path, "--target", "y", *PLAIN, "-o", model).stderr
        ) == is_list


@pytest.mark.parametrize("flags", [[0, 1, 0], [1.0, 0.0], [True, False, False]])
def test_a_list_of_flags_is_not_taken_for_tags(tmp_path, model, flags):
    path = written(tmp_path / "a.json", json.dumps([{"x": n % 3, "y": flags} for n in range(8)]))
    assert "lists of 0 and 1" in refusal("train", path, "--target", "y", "-o", model)


def test_what_does_not_apply_is_refused(tmp_path, model):
    path = written(tmp_path / "a.txt", "".join(f"{n},{n + 1} {n + 1}:1\n" for n in range(120)))
    for options, message in {
        ("-C", "inf"): "-C inf does not apply",
        ("--class-weight", "1=2"): "does not apply",
        ("--threshold", "balanced_accuracy"): "does not apply",
        ("--memory-limit", "2GB"): "in memory only",
        ("--no-multilabel",): "line 1",
    }.items():
        assert message in refusal("train", path, *options, "-o", model)
    assert "multilabel" in refusal("train", HEART, "--prune", 0.1, "-o", model)
    run("train", path, *PLAIN, "-o", model)
    for option, message in {
        "--scores": "--top K",
        "--probabilities": "--probability",
        "--explain": "each label",
    }.items():
        assert message in refusal("predict", model, path, option)
    assert "one label" in refusal("export", model, "--to", "liblinear", "-o", tmp_path / "out")


def test_rows_by_labels_is_never_dense(tmp_path, model):
    count = 3000
    X = sparse.eye_array(count, format="csr")[np.arange(4 * count) % count]
    fitted = MultiLabelSVM().fit(X[:4], np.eye(4, count))
    fitted.coef_, fitted.intercept_, fitted.index_base_ = (
        sparse.eye_array(count, format="csc"),
        np.full(count, -0.5),
        0,
    )
    fitted.save(model)
    path = libsvm(tmp_path / "a.txt", X, X)
    commands = [("evaluate",), ("predict", "--top", 3), ("report", "-o", page := tmp_path / "a.html")]
    assert facts("evaluate", model, path)["micro_f1"] == 1
    tracemalloc.start()
    try:
        for name, *options in commands:
            run(name, model, path, *options)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.shape[0] * count  # a byte for each
    assert page.stat().st_size < 100_000
