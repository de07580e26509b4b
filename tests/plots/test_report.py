import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning
from typer.testing import CliRunner

from hingeline import LinearSVM, LinearSVMCV, MiniBatchSVM, TableSVM, load
from hingeline.cli import app
from hingeline.plots.report import write_report
from tests.files import PENGUINS

IRIS = load_iris(return_X_y=True)


class Page(HTMLParser):
    """The elements, the text, and the text inside each picture."""

    def __init__(self, path):
        super().__init__()
        self.elements, self.texts, self.pictures = [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.elements.append(tag)
        if source := dict(attrs).get("src"):
            picture = ElementTree.fromstring(
                base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"))
            )
            self.pictures.append([text.strip() for text in picture.itertext()])

    def handle_data(self, data):
        self.texts.append(data)

    def after(self, text):
        return self.texts[self.texts.index(text) + 1]


def test_a_saved_model_gets_every_section(tmp_path):
    model = LinearSVMCV(Cs=3, cv=3).fit(*IRIS)
    model.save(tmp_path / "model")
    write_report(load(tmp_path / "model"), tmp_path / "page.html", *IRIS)
    page = Page(tmp_path / "page.html")
    assert len(page.pictures) == 4
    assert page.after("Accuracy") == f"{model.score(*IRIS):.1%}"
    assert page.after("Objective") == f"{model.objective_:.6g}"
    assert not {"script", "link", "iframe"} & set(page.elements)


def test_users_text_stays_text(tmp_path):
    labels = np.array(["<script>alert(1)</script>", "$\\oops{$ 猫", '_"; drop'])[IRIS[1]]
    columns = ["<img src=x>", "=1+1", "a &amp; $b$", "bell\a"]
    pd.DataFrame(IRIS[0], columns=columns).assign(y=labels).to_csv(tmp_path / "data.csv", index=False)
    data, model, output = (str(tmp_path / name) for name in ("data.csv", "<b>&model", "page.html"))
    for command in (["train", data, "--target", "y", "-o", model], ["report", model, data, "-o", output]):
        assert CliRunner().invoke(app, command).exit_code == 0
    page = Page(tmp_path / "page.html")
    assert not {"script", "b"} & set(page.elements)
    assert {*labels, *columns, "<b>&model"} <= set(page.texts)
    effects, boundary, *_ = page.pictures
    assert set(labels) <= set(boundary)
    assert {*labels, *columns[:3]} <= set(effects)


def test_without_data_or_certificate_only_the_features_are_drawn(tmp_path):
    write_report(MiniBatchSVM().fit(*IRIS), tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert len(page.pictures) == 1
    assert not {"Accuracy", "Gap"} & set(page.texts)


def test_an_unfinished_fit_is_flagged(tmp_path):
    with pytest.warns(ConvergenceWarning):
        model = LinearSVM(max_iter=1, solver="newton").fit(*load_breast_cancer(return_X_y=True))
    write_report(model, tmp_path / "page.html")
    assert any("limit on iterations" in text for text in Page(tmp_path / "page.html").texts)


def test_many_classes_list_their_commonest_mistakes(tmp_path, monkeypatch):
    monkeypatch.setattr("hingeline.plots.quality.MOST_IN_MATRIX", 2)
    X, y = np.repeat(np.eye(3), 5, axis=0), np.repeat(["a", "b", "c"], 5)
    model = LinearSVM().fit(X, y)
    y[[0, 5, 6]] = ["b", "c", "c"]
    write_report(model, tmp_path / "page.html", X, y)
    texts = Page(tmp_path / "page.html").texts
    assert texts[texts.index("Commonest mistakes") + 4 :][:6] == ["c", "b", "2", "b", "a", "1"]


@pytest.mark.parametrize(
    ("data", "cause"), [((IRIS[0], None), "together"), ((IRIS[0], IRIS[1] + 5), "label 5")]
)
def test_a_failure_leaves_the_old_page(data, cause, tmp_path):
    (tmp_path / "page.html").write_text("before")
    with pytest.raises(ValueError, match=cause):
        write_report(LinearSVM().fit(*IRIS), tmp_path / "page.html", *data)
    assert (tmp_path / "page.html").read_text() == "before"


def test_the_report_leads_with_the_saved_held_out_score(tmp_path):
    rows = pd.read_csv(PENGUINS).dropna()
    with pytest.warns(UserWarning, match="alone gives the label"):
        model = TableSVM(threshold="f1").fit(rows.assign(ring="<b>" + rows["sex"]), "sex")
    model.save(tmp_path / "model")
    write_report(load(tmp_path / "model"), tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert page.texts.index("Quality on held-out rows") < page.texts.index("Strongest columns")
    assert page.after("AUC") == f"{model.held_out_['auc']:.3f}"
    assert page.after("Strength") == "ring"
    assert any("'ring' alone gives the label" in text for text in page.texts)
    assert "ROC curve of female" in page.pictures[0]
    assert "b" not in page.elements


def test_many_classes_and_text_beside_numbers(tmp_path):
    random, label = np.random.default_rng(0), np.arange(320) % 16
    text = [f"about topic{k} and {random.integers(99)}" for k in label]
    rows = pd.DataFrame({"text": text, "size": label + random.normal(0, 3, 320), "y": label + 100})
    write_report(TableSVM(LinearSVM(), text="text").fit(rows, "y"), tmp_path / "page.html", rows, rows["y"])
    page = Page(tmp_path / "page.html")
    words = page.texts[page.texts.index("Words that speak for it") :]
    assert "topic7" in words[words.index("107") + 1]
    assert "The hardest classes" in page.texts
    assert len(set(page.pictures[0]) & set(map(str, label + 100))) == 3
