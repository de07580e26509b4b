"""How well a two-class model ranks its rows: the ROC and the precision-recall curve."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

from hingeline.plots.style import FAINT, GREY, NEGATIVE, POSITIVE, WIDTH, plain, tidy
from hingeline.plots.subject import quality


def curves(model: Any, X: Any = None, y: Any = None, *, figure: Figure | None = None) -> Figure:
    """Draw both curves of the rarer class, on these rows or else on those that training held out."""
    result = quality(model, X, y)
    if not (result and result["curves"]):
        raise ValueError("The curves need a model of two classes, and rows of both: pass X and y.")
    return draw_curves(result, figure or pyplot.figure(figsize=(WIDTH, 3.8), layout="constrained"))


def draw_curves(result: dict[str, Any], figure: Figure) -> Figure:
    """`result` is a `Scorecard`'s."""
    points, name = result["curves"], plain(result["positive"])
    k, counts = result["labels"].index(result["positive"]), np.array(result["confusion"])
    hits, false_alarms, sizes = counts[k, k], counts[1 - k, k], counts.sum(axis=1)
    recall, chance = hits / sizes[k], sizes[k] / sizes.sum()
    roc, precision = figure.subplots(1, 2)
    roc.plot([0, *points["false_alarm_rate"]], [0, *points["recall"]], color=POSITIVE)
    roc.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label="guessing")
    roc.plot(false_alarms / sizes[1 - k], recall, "o", color=NEGATIVE, label="as the model predicts")
    roc.legend(frameon=False, fontsize=9, loc="lower right")
    tidy(roc, f"ROC curve of {name}", "false alarms, as a share of the other class", "recall")
    precision.step(points["recall"], points["precision"], color=POSITIVE, where="pre")
    precision.plot([0, 1], [chance, chance], "--", color=GREY, linewidth=1)
    if hits + false_alarms:
        precision.plot(recall, hits / (hits + false_alarms), "o", color=NEGATIVE)
    tidy(precision, f"Precision and recall of {name}", "recall", "precision")
    for ax in (roc, precision):
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        ax.grid(color=FAINT, linewidth=0.7)
    return figure
