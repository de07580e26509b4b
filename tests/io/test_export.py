import json
import shutil
import subprocess

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn.datasets import dump_svmlight_file
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from typer.testing import CliRunner

from hingeline import LinearSVM, MiniBatchSVM, MultiLabelSVM, TableSVM
from hingeline.cli import app
from hingeline.io.export import export

needs_liblinear = pytest.mark.skipif(not shutil.which("liblinear-predict"), reason="needs liblinear-tools")


def blobs(labels, seed=0):
    random = np.random.default_rng(seed)
    y = np.arange(120) % len(labels)
    X = random.normal(size=(len(labels), 4))[y] + random.normal(size=(120, 4)) + [0, 3, -2, 10]
    return X, np.array(labels)[y]


def table(labels):
    X, y = blobs(labels)
    colours = np.array(["red", "Dark green", "", "blå"])[
        np.digitize(X[:, 2], np.quantile(X[:, 2], [0.3, 0.6, 0.8]))
    ]
    X[::7, 0] = np.nan
    return pd.DataFrame({"size": X[:, 0], "colour": colours, "scores": X[:, 1] * 1e3 + 1e9, "y": y})


def run_onnx(model, tmp_path, **inputs):
    export(model, "onnx", tmp_path / "model.onnx")
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    return onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, inputs)


def run_liblinear(model_path, data_path):
    answers = data_path.with_name("answers")
    subprocess.run(["liblinear-predict", "-q", data_path, model_path, answers], check=True)
    return np.loadtxt(answers)


@pytest.mark.parametrize(
    "labels", [[7, -3], ["no", "yes"], [False, True], [2.0, 5.0, 9.0], ["<b>", "ñ", "=1+1", "z"]]
)
@pytest.mark.parametrize(
    "model", [LinearSVM(), LinearSVM(multi_class="ovr", standardize=True), MiniBatchSVM()]
)
def test_onnx_gives_our_labels_and_scores(model, labels, tmp_path):
    model.fit(*blobs(labels))
    X, _ = blobs(labels, seed=1)
    label, scores = run_onnx(model, tmp_path, X=X)
    assert label.tolist() == model.predict(X).tolist()
    np.testing.assert_allclose(scores, model.decision_function(X), atol=1e-10, strict=True)


@pytest.mark.parametrize("labels", [[0, 1], [0, 1, 2]])
def test_onnx_gives_our_probabilities(labels, tmp_path):
    X, y = blobs(labels)
    model = LinearSVM(probability=True).fit(X, y)
    np.testing.assert_allclose(run_onnx(model, tmp_path, X=X)[2], model.predict_proba(X), atol=1e-10)


@pytest.mark.parametrize("labels", [[3, 4], [3, 4, 5]])
def test_onnx_breaks_ties_as_we_do(labels, tmp_path):
    model, origin = LinearSVM(fit_intercept=False).fit(*blobs(labels)), np.zeros((1, 4))
    assert run_onnx(model, tmp_path, X=origin)[0] == model.predict(origin) == [3]


def test_onnx_names_the_features_of_a_frame(tmp_path):
    X, y = blobs([0, 1])
    export(LinearSVM().fit(pd.DataFrame(X, columns=list("abcd")), y), "onnx", tmp_path / "model.onnx")
    about = {
        entry.key: json.loads(entry.value) for entry in onnx.load(tmp_path / "model.onnx").metadata_props
    }
    assert about == {"classes": ["0", "1"], "features": list("abcd")}


@pytest.mark.parametrize("labels", [["no", "yes"], ["a", "b", "c"]])
def test_onnx_holds_a_tables_preprocessing(labels, tmp_path):
    frame = table(labels).assign(vector=list(blobs(labels, seed=2)[0]))
    model = TableSVM(missing=["-999", "unknown"]).fit(frame, "y")
    frame.loc[:4, "colour"] = ["never seen", "RED", "dark green", "NA", "unknown"]
    frame.loc[5, "size"] = -999
    inputs = {name: frame[name].to_numpy() for name in ("size", "colour", "scores")}
    label, scores = run_onnx(model, tmp_path, **inputs, vector=np.stack(frame["vector"]))
    assert label.tolist() == model.predict(frame).tolist()
    np.testing.assert_allclose(scores, model.decision_function(frame), atol=1e-9)


def test_onnx_holds_dates_times_and_ramps(tmp_path):
    random, frame = np.random.default_rng(0), table([0, 1, 2])
    seconds = {"day": random.integers(-2e9, 2e9, 120), "clock": random.integers(86_400, size=120)}
    seconds = {name: np.where(np.arange(120) % 11, values, np.nan) for name, values in seconds.items()}
    frame["day"] = pd.to_datetime(seconds["day"], unit="s")
    frame["clock"] = pd.to_datetime(seconds["clock"], unit="s").strftime("%H:%M:%S")
    model = TableSVM(LinearSVM()).fit(frame, "y")
    model.encoder_ = model.encoder_.with_ramps(model.transform(frame))
    model.estimator_.fit(model.transform(frame), frame["y"])
    assert model.encoder_.has_ramps
    inputs = {name: frame[name].to_numpy() for name in ("size", "colour", "scores")}
    _, scores = run_onnx(model, tmp_path, **inputs, **seconds)
    np.testing.assert_allclose(scores, model.decision_function(frame), atol=1e-9)


def test_onnx_holds_several_labels(tmp_path):
    X, _ = blobs([0, 1])
    model = MultiLabelSVM(probability=True).fit(X, (X[:, :2] > np.median(X[:, :2], axis=0)).astype(int))
    model.threshold_ = np.array([0.5, -0.5])
    for found, method in zip(
        run_onnx(model, tmp_path, X=X), ("predict", "decision_function", "predict_proba"), strict=True
    ):
        np.testing.assert_allclose(found, getattr(model, method)(X), atol=1e-10)
    with pytest.raises(ValueError, match="one label"):
        export(model, "liblinear", tmp_path / "model")


@pytest.mark.parametrize(
    ("model", "labels", "dtype"),
    [
        (LinearSVM(), [7, -3], np.float32),
        (LinearSVM(), ["a", "b", "c"], np.float64),
        (LinearSVM(probability=True), ["no", "yes"], np.float32),
        (MiniBatchSVM(), [1, 2, 3], np.float32),
    ],
)
def test_skl2onnx_converts_a_pipeline(model, labels, dtype):
    X, y = blobs(labels)
    pipeline = make_pipeline(StandardScaler(), model).fit(X, y)
    expected = getattr(pipeline, "predict_proba", pipeline.decision_function)(X)
    for options in None, {"zipmap": False}, {id(model): {"zipmap": False}}:  # the first registers the class
        proto = to_onnx(pipeline, X[:1].astype(dtype), options=options)
        label, scores = onnxruntime.InferenceSession(proto.SerializeToString()).run(
            None, {"X": X.astype(dtype)}
        )
        assert label.tolist() == pipeline.predict(X).tolist()
        np.testing.assert_allclose(scores[:, 1] if expected.ndim == 1 else scores, expected, atol=1e-4)


def test_exports_keep_the_threshold(tmp_path):
    X, y = blobs([0, 1])
    model = LinearSVM().fit(X, y)
    model.threshold_ = 1.5
    label, scores = run_onnx(model, tmp_path, X=X)
    np.testing.assert_allclose(scores, model.decision_function(X))
    assert label.tolist() == (scores > 1.5).tolist() != (scores > 0).tolist()
    export(model, "liblinear", tmp_path / "model")
    assert np.loadtxt(tmp_path / "model", skiprows=6)[-1] == model.intercept_[0] - 1.5


@needs_liblinear
@pytest.mark.parametrize("labels", [[-1, 1], [7, 3], [False, True], [9.0, -2.0, 5.0], [1, 2, 3, 2**31 - 1]])
@pytest.mark.parametrize(
    "options",
    [{}, {"multi_class": "ovr", "loss": "squared_hinge"}, {"penalty": "l1"}, {"fit_intercept": False}],
)
def test_liblinear_gives_our_predictions(options, labels, tmp_path):
    model = LinearSVM(**options).fit(*blobs(labels))
    X, _ = blobs(labels, seed=1)
    X[0] = 0  # without an intercept, a tie
    export(model, "liblinear", tmp_path / "model")
    dump_svmlight_file(X, np.zeros(len(X)), str(tmp_path / "data"), zero_based=False)
    np.testing.assert_array_equal(run_liblinear(tmp_path / "model", tmp_path / "data"), model.predict(X))


def test_liblinear_weights_read_back_exactly(tmp_path):
    model = LinearSVM().fit(*blobs([0, 1, 2]))
    model.coef_ = np.random.default_rng(0).normal(size=(3, 100_000)) * 1e-20  # several blocks
    export(model, "liblinear", tmp_path / "model")
    np.testing.assert_array_equal(
        np.loadtxt(tmp_path / "model", skiprows=6), [*model.coef_.T, model.intercept_]
    )


@needs_liblinear
@pytest.mark.parametrize("source", ["data.libsvm", "data.csv"])
def test_the_command_exports_what_it_trained(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = blobs([1, 2, 3])
    dump_svmlight_file(X, y, "data.libsvm", zero_based=False)
    pd.DataFrame(X, columns=list("dcba")).assign(y=y).to_csv("data.csv", index=False)
    for command in (
        f"train {source} -o model" + " --target y --no-ramps" * source.endswith("csv"),
        f"predict model {source} -o ours.csv",
        "export model --to liblinear -o exported",
    ):
        assert CliRunner().invoke(app, command.split()).exit_code == 0
    ours = pd.read_csv("ours.csv")["prediction"]
    np.testing.assert_array_equal(run_liblinear("exported", tmp_path / "data.libsvm"), ours)


def counted_from_zero():
    model = LinearSVM().fit(*blobs([0, 1]))
    model.index_base_ = 0
    return model


def on_table(columns, **options):
    frame = table([0, 1]).assign(
        day=pd.date_range("2020-01-01", periods=120), note=["so good", "so bad"] * 60
    )
    return lambda: TableSVM(LinearSVM(), **options).fit(frame[[*columns, "y"]], "y")


@pytest.mark.parametrize(
    ("fitted", "to", "cause"),
    [
        (on_table(["size", "note"], text="note"), "onnx", "'note'"),
        (on_table(["size", "colour"]), "liblinear", "'colour'"),
        (on_table(["size", "scores"], drop="size"), "liblinear", "cannot skip the columns 'size'"),
        (on_table(["size"], missing="-999"), "liblinear", "'-999'"),
        (lambda: LinearSVM().fit(*blobs(["cat", "dog"])), "liblinear", "'cat'"),
        (lambda: LinearSVM().fit(*blobs([0, 2**31])), "liblinear", "'2147483648'"),
        (counted_from_zero, "liblinear", "from 0"),
        (counted_from_zero, "pmml", "not to 'pmml'"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(fitted, to, cause, tmp_path):
    (tmp_path / "kept").write_text("before")
    with pytest.raises(ValueError, match=cause):
        export(fitted(), to, tmp_path / "kept")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"kept": "before"}


def test_an_unfitted_model_is_refused(tmp_path):
    with pytest.raises(NotFittedError):
        export(LinearSVM(), "onnx", tmp_path / "model")
