"""The report's sections on how well a model predicts."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from hingeline.estimators.parts import SPLITS, advice
from hingeline.plots.page import Markup, beside, cards, picture, section, table, tag
from hingeline.plots.ranking import draw_curves

MOST_IN_MATRIX = 14  # with more classes the confusion matrix gives way to a list of the commonest mistakes
ON_GIVEN_ROWS = (
    "Measured on the rows given to this report. If they were used in training, expect less on new rows."
)
_MISTAKES_LISTED = 15
_CLASSES_LISTED = 15  # the others are a click away


def held_out_section(result: dict[str, Any], giveaways: list[str], loss: str, in_full: bool) -> Markup:
    leaks = (
        f"The column {name!r} alone gives the label. If it will not be known when you predict, "
        "these figures are too good: leave it out."
        for name in giveaways[:5]
    )
    return section(
        "Quality on held-out rows",
        f"{on_held_out_rows(result)} The baseline always answers with the commonest class.",
        *warnings(*leaks),
        _cards(result),
        *warnings(advice(result, loss)),
        *(_details(result) if in_full else ()),
    )


def on_held_out_rows(result: dict[str, Any]) -> str:
    folds = f"{result['folds']} folds" if result["folds"] > 1 else "one fold"
    how = "Each row was scored by a model that was chosen and fitted without it"
    return f"What to expect on new data. {how}: {folds}, {SPLITS[result['split']]}."


def warnings(*texts: str | None) -> list[Markup]:
    return [tag("p", text, class_="warning") for text in texts if text]


def given_section(result: dict[str, Any]) -> Markup:
    return section("Quality on the rows given", ON_GIVEN_ROWS, _cards(result), *_details(result))


def _cards(result: dict[str, Any]) -> Markup:
    figures = {
        "Accuracy": percent(result["accuracy"]),
        "Majority baseline": percent(result["baseline"]),
        "Balanced accuracy": percent(result["balanced_accuracy"]),
        "Mean F1" if result["positive"] is None else f"F1 of {result['positive']}": percent(result["f1"]),
        "AUC": "n/a" if result["auc"] is None else f"{result['auc']:.3f}",
        "Rows": f"{result['rows']:,}",
    }
    return cards(figures)


def _details(result: dict[str, Any]) -> Iterator[Markup]:
    if result["curves"]:
        if result["threshold"]:
            yield tag(
                "p", f"The model says {result['labels'][1]!r} above a score of {result['threshold']:.3g}."
            )
        yield picture("The ROC and precision-recall curves", partial(draw_curves, result))
    yield beside(_classes(result["per_class"]), _confusion(np.array(result["confusion"]), result["labels"]))


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"


def shares(entry: dict[str, Any]) -> list[str]:
    return [percent(entry[key]) for key in ("precision", "recall", "f1")]


def _classes(entries: list[dict[str, Any]]) -> Iterator[Markup]:
    are_many = len(entries) > _CLASSES_LISTED
    if are_many:
        entries = sorted(entries, key=lambda each: each["f1"] if each["rows"] else np.inf)
    head = ["Class", "Precision", "Recall", "F1", "Rows"]
    rows = [(each["label"], *shares(each), f"{each['rows']:,}") for each in entries]
    yield tag("h3", "The hardest classes" if are_many else "Each class")
    yield table(head, rows, "numbers", shown=_CLASSES_LISTED)


def _confusion(counts: np.ndarray, names: list[str]) -> Iterator[Markup]:
    if len(names) <= MOST_IN_MATRIX:
        rows = ([name, *_shaded(counts[k], k)] for k, name in enumerate(names))
        yield tag("h3", "Confusion matrix")
        yield table(["True ↓ predicted\u00a0→", *names], rows, "numbers confusion")
        return
    mistakes = [(true, called) for true, called in np.argwhere(counts) if true != called]
    commonest = sorted(mistakes, key=lambda pair: -counts[pair])[:_MISTAKES_LISTED]
    yield tag("h3", "Commonest mistakes" if mistakes else "No mistakes")
    if mistakes:
        yield table(
            ["True", "Predicted", "Rows"], ((names[i], names[j], f"{counts[i, j]:,}") for i, j in commonest)
        )


def _shaded(counts: np.ndarray, right: int) -> Iterator[Markup]:
    """One true class's cells, darker for a larger share: blue for the right answer, orange for the others."""
    for k, count in enumerate(counts):
        colour = "23,105,210" if k == right else "224,138,46"
        depth = 0.45 * np.sqrt(count / max(1, counts.sum()))
        yield tag("td", f"{count:,}", style=f"background:rgba({colour},{depth:.2f})")
