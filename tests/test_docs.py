"""The manual's examples run, and what the first release documented still works."""

import doctest
import inspect
import operator
import pkgutil
from pathlib import Path

import pandas as pd
import pytest
import typer
from sklearn.datasets import load_iris

import hingeline
from hingeline.cli import app

ROOT = Path(__file__).parent.parent
PAGES = sorted((ROOT / "docs").glob("*.md"))


@pytest.mark.parametrize("name", [page.name for page in PAGES if ">>>" in page.read_text(encoding="utf-8")])
def test_a_page_s_examples_give_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = doctest.testfile(str(ROOT / "docs" / name), module_relative=False, encoding="utf-8")
    assert result.attempted > result.failed == 0


def test_every_page_is_in_the_navigation():
    navigation = (ROOT / "mkdocs.yml").read_text(encoding="utf-8")
    assert [page.name for page in PAGES if f": {page.name}\n" not in navigation] == []


def test_every_public_name_is_in_the_api_reference():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in hingeline.__all__ if f"::: hingeline.{name}\n" not in reference] == []


# What version 0.1's manual shows. Remove a name only with an upgrade step in CHANGELOG.md.
CALLS = {
    "LinearSVM": (
        "C * loss multi_class delta penalty l1_ratio max_norm fit_intercept standardize class_weight "
        "probability tol max_iter max_time solver warm_start n_jobs random_state verbose"
    ),
    "LinearSVM.fit": "self X y sample_weight",
    "LinearSVM.predict": "self X",
    "LinearSVM.decision_function": "self X",
    "LinearSVM.distance": "self X",
    "LinearSVM.score": "self X y sample_weight",
    "LinearSVM.save": "self path",
    "LinearSVMCV": (
        "Cs * cv scoring loss multi_class delta penalty l1_ratio max_norm fit_intercept standardize "
        "class_weight probability tol max_iter max_time solver warm_start n_jobs random_state verbose"
    ),
    "LinearSVMCV.fit": "self X y sample_weight groups",
    "MiniBatchSVM": (
        "alpha * loss multi_class delta penalty l1_ratio max_norm fit_intercept class_weight dropout "
        "batch_norm batch_size max_iter learning_rate random_state"
    ),
    "MiniBatchSVM.fit": "self X y sample_weight",
    "MiniBatchSVM.partial_fit": "self X y classes sample_weight",
    "TableSVM": "estimator * weight text categorical numeric drop missing decimal date_order exact_labels",
    "TableSVM.fit": "self X y sample_weight",
    "load": "path",
    "losses.hinge_loss": "scores y * delta squared multi_class sample_weight reduction",
    "losses.hinge_loss_grad": "scores y * delta squared multi_class sample_weight reduction",
    "losses.l1": "W",
    "losses.l2": "W",
    "losses.elastic_net": "W beta",
    "plots.boundary": "model X y * classes feature_names ax",
    "plots.features": "model X * top classes feature_names image_shape figure",
    "plots.convergence": "model * ax",
    "plots.path": "model * ax",
    "plots.report.write_report": "model path X y title",
    "io.export.export": "model to path",
}
OPTIONS = {
    "train": (
        "-o --output --target --cv --json --text --categorical --numeric --drop --weight --exact-labels -C "
        "--loss --multi-class --delta --penalty --l1-ratio --max-norm --fit-intercept --no-fit-intercept "
        "--standardize --class-weight --probability --tol --max-iter --max-time --solver --n-jobs "
        "--random-state --verbose --quiet --memory-limit --scheduler --format --encoding --separator "
        "--quote --header-line --index-base --decimal --date-order --missing"
    ),
    "predict": (
        "-o --output --scores --distance --probabilities --top --keep --format --encoding --separator "
        "--quote --header-line --index-base --decimal --date-order --missing"
    ),
    "evaluate": (
        "--target --json --format --encoding --separator --quote --header-line --index-base --decimal "
        "--date-order --missing"
    ),
    "report": (
        "-o --output --target --format --encoding --separator --quote --header-line --index-base --decimal "
        "--date-order --missing"
    ),
    "export": "--to -o --output",
}
FITTED = "coef_ intercept_ classes_ n_features_in_ n_iter_ scale_"
CERTIFIED = (
    "objective_ gap_ converged_ margin_ support_ dual_coef_ temperature_ "
    "report_.status report_.solver report_.primal report_.dual report_.seconds report_.history"
)


@pytest.mark.parametrize("name", CALLS)
def test_a_documented_call_keeps_its_parameters(name):
    positional, _, named = (part.split() for part in CALLS[name].partition("*"))
    signature = inspect.signature(pkgutil.resolve_name(f"hingeline.{name}"))
    bound = signature.bind(*positional, **dict.fromkeys(named)).arguments
    assert [bound[parameter] for parameter in positional] == positional


@pytest.mark.parametrize("command", OPTIONS)
def test_a_documented_command_keeps_its_options(command):
    parameters = typer.main.get_command(app).commands[command].params
    offered = {option for parameter in parameters for option in (*parameter.opts, *parameter.secondary_opts)}
    assert set(OPTIONS[command].split()) - offered == set()


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (hingeline.LinearSVM(probability=True, standardize=True), f"{FITTED} {CERTIFIED}"),
        (
            hingeline.LinearSVMCV(2, probability=True, standardize=True),
            f"{FITTED} {CERTIFIED} C_ Cs_ scores_",
        ),
        (hingeline.MiniBatchSVM(max_iter=1, batch_norm=True), f"{FITTED} mean_"),
    ],
)
def test_documented_attributes_are_still_fitted(model, names):
    values = operator.attrgetter(*names.split())(model.fit(*load_iris(return_X_y=True)))
    assert all(value is not None for value in values)


def test_the_documented_table_example(tmp_path):
    penguins = pd.read_csv(ROOT / "examples" / "data" / "penguins.csv")
    model = hingeline.TableSVM(hingeline.LinearSVMCV(), drop=["year"]).fit(penguins, "species")
    weights = pd.DataFrame(model.coef_, model.classes_, model.get_feature_names_out())
    assert model.transform(penguins).shape == (len(penguins), weights.shape[1])
    assert model.estimator_.converged_
    assert ("island", "category") in [(column.name, column.kind) for column in model.encoder_.columns]
    assert "year" in model.encoder_.left_out
    model.save(tmp_path / "model")
    assert hingeline.load(tmp_path / "model").predict(penguins.head()).tolist() == ["Adelie"] * 5
    assert issubclass(hingeline.NotSeparableError, ValueError)
