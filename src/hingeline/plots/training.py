"""How a fit went: the gap closing, and the scores along the path over C."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hingeline.plots.style import FAINT, GREY, NEGATIVE, POSITIVE, new_axes, plain, tidy
from hingeline.plots.subject import subject


def convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the certified gap at each check of the certificate, down to the tolerance."""
    model = subject(model, multilabel=True).estimator
    if not hasattr(model, "report_"):
        raise ValueError(f"A {type(model).__name__} has no certificate, so there is no gap to draw.")
    steps = [step for step in model.report_.history if np.isfinite(step.gap)]
    # Every fit starts from the bound 0, which is a gap of 1. A logarithmic axis has no place for a gap of 0.
    gaps = np.maximum([1, *(step.gap for step in steps)], np.finfo(float).eps)
    iterations = [0, *(step.iteration for step in steps)]
    ax = new_axes(ax)
    ax.semilogy(iterations, gaps, "o-", color=POSITIVE, markersize=4, label="gap")
    ax.axhline(model.tol, color=GREY, linestyle="--", linewidth=1, label=f"tolerance {model.tol:g}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    _finish(ax, "Distance from the optimum", "iteration", "relative duality gap")
    return ax


def path(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a ``LinearSVMCV``'s held-out score at each C, for each fold and on average."""
    model = subject(model).estimator
    if not hasattr(model, "Cs_"):
        raise ValueError(f"A {type(model).__name__} has no path over C. Fit a LinearSVMCV.")
    order = np.argsort(model.Cs_)
    Cs, scores = np.asarray(model.Cs_)[order], np.asarray(model.scores_)[:, order]
    ax = new_axes(ax)
    ax.semilogx(Cs, scores.T, color=POSITIVE, alpha=0.25, linewidth=0.8)[0].set_label("each fold")
    ax.semilogx(
        Cs, np.ma.masked_invalid(scores).mean(axis=0), "o-", color=POSITIVE, markersize=4, label="mean"
    )
    ax.axvline(model.C_, color=NEGATIVE, linestyle="--", linewidth=1.2, label=f"chosen C = {model.C_:.3g}")
    scoring = model.scoring or "mean of accuracy and AUC"
    _finish(ax, "Choice of C", "C", f"held-out {plain(scoring) if isinstance(scoring, str) else 'score'}")
    return ax


def _finish(ax: Axes, title: str, x_label: str, y_label: str) -> None:
    ax.grid(color=FAINT, linewidth=0.7)
    ax.legend(frameon=False, fontsize=9)
    tidy(ax, title, x_label, y_label)
