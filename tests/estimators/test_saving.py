import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

import hingeline
from hingeline import LinearSVM, LinearSVMCV, MiniBatchSVM
from hingeline.atomic import replacing
from hingeline.io import modelfile
from tests.files import written

FIXTURES = Path(__file__).parent / "saved"
X, Y = load_iris(return_X_y=True)
NAMES = np.array(["<b>", "naïve", "=1"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (LinearSVM(standardize=True, class_weight={0: 2.0}), Y),
        (LinearSVM(np.inf), Y == 0),
        (LinearSVM(probability=True, random_state=np.random.RandomState(0)), NAMES[Y].astype(object)),
        (LinearSVMCV(np.array([0.1, 1]), cv=KFold(3, shuffle=True, random_state=0)), NAMES[Y]),
        (MiniBatchSVM(max_iter=2, batch_norm=True), Y.astype(np.int8)),
    ],
)
def test_a_loaded_model_answers_exactly_as_before(path, estimator, y):
    frame = pd.DataFrame(X, columns=list("abcd"))
    estimator.fit(frame, y).save(path)
    hingeline.load(path).save(path)
    loaded = hingeline.load(path)
    assert type(loaded) is type(estimator)
    for method in ("decision_function", "predict", "predict_proba", "distance"):
        if hasattr(estimator, method):
            assert np.array_equal(getattr(loaded, method)(frame), getattr(estimator, method)(frame))
    for name in (
        "gap_",
        "report_",
        "margin_",
        "n_iter_",
        "C_",
        "scores_",
        "feature_names_in_",
        "C",
        "class_weight",
    ):
        assert np.all(getattr(loaded, name, None) == getattr(estimator, name, None)), name
    assert loaded.classes_.dtype == estimator.classes_.dtype
    assert not hasattr(loaded, "support_")


def test_a_file_holds_nothing_for_each_row(path):
    LinearSVMCV([1.0], cv=list(KFold(3, shuffle=True, random_state=0).split(X))).fit(X, Y).save(path)
    with safe_open(path, "numpy") as file:
        assert max(file.get_tensor(name).size for name in file.keys()) == 12  # noqa: SIM118


def test_any_document_comes_back(path):
    document = {
        "plain": [1, 2.5, None, True, "é\ud800", (1, (2,)), float("inf"), {"$tensor": "x", 3: {}}],
        "arrays": [np.arange(6.0).reshape(2, 3).T, np.array(7), np.empty((0, 2)), np.array([1], ">i4")],
        "dates": [np.array(["2024-01-31"], "datetime64[D]"), np.array([b"ab"]), np.array([1, "a"], object)],
    }
    modelfile.write(path, document)
    found, _ = modelfile.read(path)
    assert found["plain"] == document["plain"]
    for key in ("arrays", "dates"):
        assert all(map(np.array_equal, found[key], document[key]))


def test_a_bad_file_is_named_for_what_it_is(path, monkeypatch):
    LinearSVM().fit(X, Y).save(path)
    good = path.read_bytes()
    for length in (0, 5, 100, len(good) - 1):
        with pytest.raises(ValueError, match="cut short"):
            hingeline.load(written(path, good[:length]))
    with pytest.raises(ValueError, match="checksum"):
        hingeline.load(written(path, good[:-1] + bytes([good[-1] ^ 1])))
    with pytest.raises(ValueError, match="newer format version 3"):
        hingeline.load(written(path, good.replace(b'"format_version":"2"', b'"format_version":"3"')))
    with pytest.raises(ValueError, match="not a Hingeline model"):
        hingeline.load(written(path, "species,island\nAdelie,Dream\n"))
    save_file({"w": X}, path)
    with pytest.raises(ValueError, match="not a Hingeline model"):
        hingeline.load(path)
    with pytest.raises(NotFittedError):
        LinearSVM().save(path)


def test_an_interrupted_write_leaves_the_old_file(path):
    def interrupted():
        with replacing(path) as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    written(path, "old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


@pytest.mark.skipif(os.name != "posix", reason="modes and links")
def test_saving_keeps_a_files_mode_and_links(path):
    written(path, "old").chmod(0o640)
    (link := path.with_name("link")).symlink_to(path)
    LinearSVM().fit(X, Y).save(link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o640)
    assert hingeline.load(path).n_features_in_ == 4


@pytest.mark.parametrize("name", sorted(path.stem for path in FIXTURES.glob("*.json")))
def test_models_of_every_format_version_still_give_their_scores(name):
    """These files are never written again. A new version of the format adds its own."""
    case = json.loads((FIXTURES / f"{name}.json").read_text(encoding="utf-8"))
    model = hingeline.load(FIXTURES / f"{name}.model")
    rows = pd.DataFrame(case["rows"]) if isinstance(case["rows"], dict) else np.array(case["rows"])
    for method, expected in case["answers"].items():
        found = getattr(model, method)(rows).ravel().tolist()
        assert found == (expected if method == "predict" else pytest.approx(expected, rel=1e-12))
    if hasattr(model, "partial_fit"):
        before = model.coef_.copy()
        assert 0 < np.abs(model.partial_fit(rows, model.predict(rows)[::-1]).coef_ - before).max() < 10


def test_a_version_1_stream_goes_on_as_it_would_have():
    case = json.loads((FIXTURES / "v1-stream.json").read_text(encoding="utf-8"))
    model, rows = hingeline.load(FIXTURES / "v1-stream.model"), sparse.csr_array(np.array(case["rows"]))
    for _ in range(case["resumed"]["calls"]):
        model.partial_fit(rows, case["resumed"]["y"])
    assert model.decision_function(rows).ravel() == pytest.approx(case["resumed"]["scores"], rel=1e-8)
