"""From `train`'s options to a fitted model."""

import inspect
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import hingeline
from hingeline.cli.terminal import working
from hingeline.errors import NotSeparableError
from hingeline.estimators.choosing import Choices
from hingeline.estimators.linear_svm import LinearSVM
from hingeline.estimators.linear_svm_cv import LinearSVMCV
from hingeline.estimators.trained import Trained, train
from hingeline.io.labels import Labels
from hingeline.io.names import PLAIN_NUMBER, Matcher, listing
from hingeline.io.training_set import TrainingSet

_LARGE = 500_000  # rows times rival classes, from which a fit shows its progress


def estimator_of(given: dict[str, Any], training: TrainingSet) -> Any:
    """The estimator whose parameters the options name."""
    _refuse_misfits(given, training.is_multilabel)
    kind = hingeline.MultiLabelSVM if training.is_multilabel else LinearSVM
    named = {name: given.get(name) for name in inspect.signature(kind).parameters if name != "threshold"}
    named["class_weight"] = _class_weight(given["class_weight"], training.labels)
    parameters = {name: value for name, value in named.items() if value not in (None, "auto")}
    parameters.setdefault("verbose", sum(training.rows.values()) * (len(training.labels.names) - 1) > _LARGE)
    if given["c"] != "auto":
        return kind(float(given["c"]), **parameters)
    return (kind if training.is_multilabel else LinearSVMCV)(**parameters)


def _refuse_misfits(given: dict[str, Any], is_multilabel: bool) -> None:
    if not is_multilabel and given["prune"]:
        raise ValueError("--prune is for multilabel data. For fewer weights here, pass --penalty l1.")
    misfits = {
        "-C inf": given["c"] != "auto" and float(given["c"]) == math.inf,
        "--multi-class crammer_singer": given["multi_class"] == "crammer_singer",
        "--class-weight LABEL=WEIGHT": given["class_weight"] not in (None, [], ["balanced"]),
        "--threshold balanced_accuracy": given["threshold"] == "balanced_accuracy",
    }
    if is_multilabel and (asked := [name for name, is_given in misfits.items() if is_given]):
        raise ValueError(
            f"The data is read as multilabel, where {asked[0]} does not apply. "
            "If each row has one label, pass --no-multilabel."
        )


def choices_of(given: dict[str, Any]) -> Choices:
    any_loss = given["loss"] == "auto" and given["c"] != "inf"  # a hard margin has no loss
    ramps = "auto" if given["ramps"] is None else given["ramps"]
    return Choices(ramps, given["threshold"], given["cv"], any_loss, given["c"] == "auto")


def fit(training: TrainingSet, given: dict[str, Any]) -> Trained:
    with plain_refusal(), working("Fitting" if given["cv"] == 0 else "Cross-validating and fitting"):
        return train(training, estimator_of(given, training), choices_of(given))


def model(training: TrainingSet, trained: Trained, given: dict[str, Any]) -> Any:
    """The model to save: a table's estimator goes with its encoder."""
    estimator, encoder, summary = trained
    vars(estimator.set_params(verbose=False)).update(training.attributes())
    if encoder is None:
        return estimator
    table, choices = vars(training), choices_of(given)
    options = vars(table["options"]) | {"ramps": choices.ramps, "threshold": choices.threshold}
    return hingeline.TableSVM.of(estimator, encoder, table["target"], options, summary)


@contextmanager
def plain_refusal() -> Iterator[None]:
    """Word the lack of a hard margin for the command's users."""
    try:
        yield
    except NotSeparableError as error:
        numbers = ", ".join(str(row + 1) for row in error.rows[:20]) + ", ..." * (len(error.rows) > 20)
        raise ValueError(
            "The classes are not linearly separable, so there is no hard margin. Use a finite -C. "
            f"Counting rows with a label from 1, these cannot be separated even on their own: {numbers}."
        ) from None


def _class_weight(texts: list[str] | None, labels: Labels) -> Any:
    if not texts or texts == ["balanced"]:
        return "balanced" if texts else None
    weights, classes = {}, Matcher(labels.names)
    for text in texts:
        name, _, weight = text.rpartition("=")
        if classes.index(name) < 0 or not PLAIN_NUMBER.fullmatch(weight) or float(weight) <= 0:
            raise ValueError(
                f"--class-weight takes 'balanced' alone, or LABEL=WEIGHT with WEIGHT > 0, not {text!r}. "
                f"The labels are {listing(labels.names)}."
            )
        weights[labels.values[classes.index(name)].item()] = float(weight)
    return weights
