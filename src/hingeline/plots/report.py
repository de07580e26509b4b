"""One self-contained HTML page that shows how good a model is and what it has learnt."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

import hingeline
from hingeline.atomic import replacing
from hingeline.estimators.label_figures import LabelScorecard
from hingeline.estimators.label_sets import true_labels
from hingeline.estimators.parts import Parts
from hingeline.plots.columns import effects, strengths, strongest_words, with_curves
from hingeline.plots.labels import label_sections
from hingeline.plots.page import Markup, cards, chips, document, picture, section, table, tag
from hingeline.plots.quality import given_section, held_out_section
from hingeline.plots.regions import HEIGHT, boundary
from hingeline.plots.subject import encoded, quality, subject
from hingeline.plots.training import convergence, path
from hingeline.plots.weights import features

_ROWS_SHOWN = 12  # of a long table; the others are a click away
_CURVES, _MOST_CURVES = 9, 36  # columns whose effects are shown, and drawn at all
_WORDS, _COLUMNS = 8, 3  # for each class


def write_report(
    model: Any, path: str | os.PathLike[str], X: Any = None, y: Any = None, title: str = "Linear SVM"
) -> None:
    """Write the page. With labelled rows it also holds the figures on those, and the boundary."""
    if (X is None) != (y is None):
        raise ValueError("A report takes X and y together, or neither.")
    whole, is_table = subject(model, multilabel=True), hasattr(model, "encoder_")
    if whole.is_multilabel:
        scorecard = LabelScorecard(len(whole.class_names))
        if X is not None:
            X = encoded(model, X)
            scorecard.add(whole.estimator, X, *true_labels(whole.estimator, y, np.shape(X)[0]))
        return write_label_report(model, path, None if X is None else scorecard.result(), title)
    estimator, summary, sections = whole.estimator, getattr(model, "summary_", {}), []
    if held_out := quality(model):
        loss = getattr(estimator, "loss_", estimator.loss)
        sections.append(held_out_section(held_out, summary.get("giveaways", []), loss, in_full=X is None))
    if X is not None:
        X = encoded(model, X) if is_table else X
        sections.append(given_section(quality(model, X, y) or {}))
    sections += _columns(model, whole) if is_table else []
    if not is_table or (len(model.encoder_.columns) > _MOST_CURVES and not model.encoder_.has_ramps):
        sections.append(_features(model, X))  # so many columns may be pixels
    if X is not None:
        sections.append(_boundary(model, X, y))
    if hasattr(estimator, "Cs_"):
        sections.append(_path(estimator))
    _write(model, whole, path, title, sections)


def write_label_report(
    model: Any, path: str | os.PathLike[str], given: dict[str, Any] | None, title: str
) -> None:
    """Write a multilabel model's page. `given` is a `LabelScorecard`'s result on some rows."""
    whole = subject(model, multilabel=True)
    _write(model, whole, path, title, list(label_sections(whole, given)))


def _write(
    model: Any, whole: Parts, path: str | os.PathLike[str], title: str, sections: list[Markup]
) -> None:
    estimator, summary = whole.estimator, getattr(model, "summary_", {})
    if hasattr(estimator, "report_"):
        sections.append(_certificate(estimator, has_steps=not whole.is_multilabel))
    about = f"{type(estimator).__name__}: {len(whole.class_names):,} "
    about += "labels" if whole.is_multilabel else "classes"
    about += f" of {model.target_!r}" if isinstance(getattr(model, "target_", None), str) else ""
    about += f", {estimator.coef_.shape[1]:,} features"
    about += f", trained on {summary['rows']:,} rows" if summary else ""
    footer = tag("footer", f"Made with Hingeline {hingeline.__version__}")
    page = document(title, tag("h1", title), tag("p", about), *sections, _settings(whole, summary), footer)
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")


def _columns(model: Any, whole: Parts) -> Iterator[Markup]:
    """Whole columns are compared, since a text's thousands of small weights would hide beside a number's."""
    columns, by_score = model.encoder_.columns, strengths(model)
    sizes = np.sqrt((by_score**2).mean(axis=1))
    if not sizes.any():
        yield section("Columns", "All weights are 0: the model gives every row the same score.")
        return
    if len(columns) > 1:
        bars = [
            tag("td", tag("div", class_="bar", style=f"width:{size / sizes.max():.1%}")) for size in sizes
        ]
        rows = [(columns[n].name, columns[n].kind, f"{sizes[n]:.2g}", bars[n]) for n in np.argsort(-sizes)]
        measure = (
            "standard deviation of its share of the score"
            if "spreads" in model.summary_
            else "typical weight"
        )
        yield section(
            "Strongest columns",
            f"A column's strength is the {measure}. Columns that say the same thing divide it between them.",
            table(["Column", "Used as", "Strength", ""], rows, "bars", _ROWS_SHOWN),
        )
    if names := with_curves(model):
        first, rest = names[:_CURVES], names[_CURVES:_MOST_CURVES]
        pictures = [_effects(model, first)]
        pictures += (
            [tag("details", tag("summary", f"{len(rest)} more"), _effects(model, rest))] if rest else []
        )
        yield section(
            "Effects",
            "What each column adds to the score while the others stay as they are, the strongest first. "
            "This describes the model, and need not be a cause.",
            *pictures,
        )
    by_class: dict[str, list[list[str]]] = {}
    if len(whole.class_names) > 2 and len(columns) > _COLUMNS:
        by_class["Strongest columns"] = [
            [columns[n].name for n in np.argsort(-line)[:_COLUMNS]] for line in by_score.T
        ]
    if words := strongest_words(model, _WORDS):
        by_class["Words that speak for it"] = words
    if by_class:
        cells = [[tag("td", chips(texts)) for texts in each] for each in by_class.values()]
        yield section(
            "What marks each class",
            "The strongest come first.",
            table(["Class", *by_class], zip(whole.class_names, *cells, strict=True), shown=_ROWS_SHOWN),
        )


def _effects(model: Any, names: list[str]) -> Markup:
    return picture("The effect of each column", lambda figure: effects(model, names, figure=figure))


def _boundary(model: Any, X: Any, y: Any) -> Markup:
    return section(
        "Boundary",
        "Each dot is a row, in the colour of its true class, and the prediction changes at the solid lines. "
        "Ringed rows lie on or inside a margin. In the training data these are the support vectors, "
        "which alone determine the model. With many features, each row is placed by its scores.",
        picture(
            "The rows, the boundary and the margins",
            lambda figure: boundary(model, X, y, ax=figure.gca()),
            HEIGHT,
        ),
    )


def _features(model: Any, X: Any) -> Markup:
    unused = np.count_nonzero(~subject(model).estimator.coef_.any(axis=0))
    return section(
        "Strongest features",
        "Blue speaks for the class that a panel names first, and orange against it. "
        "Features that say the same thing share their weight."
        + f" Features with no weight at all: {unused:,}."
        * bool(unused),
        picture("The strongest features of each class", lambda figure: features(model, X, figure=figure)),
    )


def _path(estimator: Any) -> Markup:
    return section(
        "Cross-validation",
        "A larger C follows the training rows more closely. Each value was scored on held-out rows, "
        f"here with the {estimator.loss_.replace('_', ' ')} loss.",
        picture("The held-out score at each C", lambda figure: path(estimator, ax=figure.gca())),
    )


def _certificate(estimator: Any, has_steps: bool) -> Markup:
    report = estimator.report_
    figures = {
        "Gap": f"{estimator.gap_:.2g}",
        "Objective": f"{report.primal:.6g}",
        "Lower bound": f"{report.dual:.6g}",
        "Iterations": f"{estimator.n_iter_:,}",
        "Seconds": f"{report.seconds:.3g}",
    }
    return section(
        "Training",
        "The gap proves how close the fit came to the best possible value of its objective. "
        "It says nothing about how well the model predicts."
        + " Here it includes what pruning cost."
        * bool(getattr(estimator, "prune", 0)),
        *([] if estimator.converged_ else [tag("p", report.shortfall(estimator), class_="warning")]),
        cards(figures),
        *(
            [picture("The gap as the fit went on", lambda figure: convergence(estimator, ax=figure.gca()))]
            if has_steps
            else []
        ),
    )


def _settings(model: Parts, summary: dict[str, Any]) -> Markup:
    parameters = model.estimator.get_params(deep=False)
    # A list of folds would name the training rows.
    shown = [(name, value) for name, value in parameters.items() if name != "cv" or isinstance(value, int)]
    shown += [
        (name, f"{value:.4g}" if name != "loss_" else value)
        for name in ("C_", "loss_", "threshold_")
        if isinstance(value := getattr(model.estimator, name, None), int | float | str)
    ]
    content = [chips(f"{name}={value}" for name, value in shown if value is not None)]
    if model.encoder is not None:
        filled = {name: f"{count:,}" for name, count in summary.get("filled", {}).items()}
        widths = zip(model.encoder.columns, np.bincount(model.encoder.owners), strict=True)
        used = [(each.name, each.kind, f"{width:,}", filled.get(each.name, "")) for each, width in widths]
        unused = [(name, f"left out: {reason}", "", "") for name, reason in model.encoder.left_out.items()]
        head = ["Column", "Used as", "Features", "Empty cells filled"]
        content += [tag("h3", "Columns"), table(head, unused + used, shown=_ROWS_SHOWN)]
    if skipped := summary.get("skipped_rows", 0) + summary.get("weightless_rows", 0):
        content.append(tag("p", f"Rows skipped for want of a label or a weight: {skipped:,}."))
    return section("Settings", "How the model was set up.", *content)
