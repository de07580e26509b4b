"""The report's sections on how well a model predicts."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from hingeline.estimators.parts import SPLITS, advice
from hingeline.plots.page import Markup, cards, picture, section, table, tag
from hingeline.plots.ranking import draw_curves

MOST_IN_MATRIX = 14  # with more classes the confusion matrix gives way to a list of the commonest mistakes
ON_GIVEN_ROWS = (
    "Measured on the rows given to this report. If they were used in training, expect less on new rows."
)
_MISTAKES_LISTED = 15
_CLASSES_LISTED = 15  # the others are a click away


def held_out_section(result: dict[str, Any], giveaways: list[str], loss: str, in_full: bool) -> Markup:
    folds = f"{result['folds']} folds" if result["folds"] > 1 else "one fold"
    warnings = [
        tag(
            "p",
            f"The column {name!r} alone gives the label. If it will not be known when you predict, "
            "these figures are too good: leave it out.",
            class_="warning",
        )
        for name in giveaways[:5]
    ]
    return section(
        "Quality on held-out rows",
        f"What to expect on new data. Each row was scored by a model that was chosen and fitted without it: "
        f"{folds}, {SPLITS[result['split']]}. The baseline always answers with the commonest class.",
        *warnings,
        _cards(result),
        *([tag("p", said, class_="warning")] if (said := advice(result, loss)) else []),
        *(_details(result) if in_full else ()),
    )


def given_section(result: dict[str, Any]) -> Markup:
    return section(
        "Quality on the rows given",
        ON_GIVEN_ROWS,
        _cards(result),
        *_details(result),
    )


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
    yield tag(
        "div",
        tag("div", *_classes(result["per_class"])),
        tag("div", *_confusion(np.array(result["confusion"]), result["labels"])),
        class_="beside",
    )


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"


def _classes(entries: list[dict[str, Any]]) -> Iterator[Markup]:
    are_many = len(entries) > _CLASSES_LISTED
    if are_many:
        entries = sorted(entries, key=lambda each: each["f1"] if each["rows"] else np.inf)
    head = ["Class", "Precision", "Recall", "F1", "Rows"]
    rows = [
        (each["label"], *(percent(each[key]) for key in ("precision", "recall", "f1")), f"{each['rows']:,}")
        for each in entries
    ]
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
