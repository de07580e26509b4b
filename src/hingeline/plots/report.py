"""One self-contained HTML page that shows how good a model is and what it has learnt."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils.validation import check_consistent_length

import hingeline
from hingeline.atomic import replacing
from hingeline.estimators.parts import Parts
from hingeline.metrics import Scorecard
from hingeline.plots.page import Markup, cards, document, picture, table, tag
from hingeline.plots.regions import HEIGHT, boundary
from hingeline.plots.subject import class_numbers, encoded, subject
from hingeline.plots.training import convergence, path
from hingeline.plots.weights import features

MOST_IN_MATRIX = 30  # with more classes the confusion matrix gives way to a list of the commonest mistakes
_MISTAKES_LISTED = 20


def write_report(
    model: Any, path: str | os.PathLike[str], X: Any = None, y: Any = None, title: str = "Linear SVM"
) -> None:
    """Write the page. With labelled rows it also holds the metrics and the boundary."""
    if (X is None) != (y is None):
        raise ValueError("A report takes X and y together, or neither.")
    whole, X = subject(model), None if X is None else encoded(model, X)
    estimator = whole.estimator
    sections = [] if X is None else [_quality(whole, X, y), _boundary(model, X, y)]
    sections.append(_features(model, X))
    if hasattr(estimator, "Cs_"):
        sections.append(_path(estimator))
    if hasattr(estimator, "report_"):
        sections.append(_certificate(estimator))
    page = document(
        title,
        tag("h1", title),
        tag(
            "p",
            f"{type(estimator).__name__}: {len(whole.class_names):,} classes, "
            f"{estimator.coef_.shape[1]:,} features",
        ),
        *sections,
        _settings(whole),
        tag("footer", f"Made with Hingeline {hingeline.__version__}"),
    )
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")


def _section(heading: str, explanation: str, *content: Markup) -> Markup:
    return tag("section", tag("h2", heading), tag("p", explanation), *content)


def _quality(model: Parts, X: Any, y: Any) -> Markup:
    check_consistent_length(X, y)
    scorecard = Scorecard(model.class_names)
    scorecard.add(class_numbers(model, y), model.estimator.decision_function(X))
    result = scorecard.result()
    figures = {
        "Accuracy": _percent(result["accuracy"]),
        "Majority baseline": _percent(result["baseline"]),
        "Balanced accuracy": _percent(result["balanced_accuracy"]),
        "AUC": "n/a" if result["auc"] is None else f"{result['auc']:.3f}",
        "Rows": f"{result['rows']:,}",
    }
    classes = [
        (each["label"], _percent(each["precision"]), _percent(each["recall"]), f"{each['rows']:,}")
        for each in result["per_class"]
    ]
    return _section(
        "Quality",
        "Measured on the rows given to this report. If they were used in training, expect less on new rows. "
        "The baseline always answers with the commonest class.",
        cards(figures),
        tag("h3", "Each class"),
        table(["Class", "Precision", "Recall", "Rows"], classes, "numbers"),
        *_confusion(scorecard.confusion, model.class_names),
    )


def _percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"


def _confusion(counts: np.ndarray, names: list[str]) -> Iterator[Markup]:
    if len(names) <= MOST_IN_MATRIX:
        rows = ([name, *_shaded(counts[k], k)] for k, name in enumerate(names))
        yield tag("h3", "Confusion matrix")
        yield table(["True ↓ predicted →", *names], rows, "numbers confusion")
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


def _boundary(model: Any, X: Any, y: Any) -> Markup:
    return _section(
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
    unused = np.count_nonzero(~model.coef_.any(axis=0))
    return _section(
        "Strongest features",
        "Blue speaks for the class that a panel names first, and orange against it. "
        "Features that say the same thing share their weight."
        + f" Features with no weight at all: {unused:,}."
        * bool(unused),
        picture(
            "The strongest features of each class",
            lambda figure: features(model, X, figure=figure),
        ),
    )


def _path(estimator: Any) -> Markup:
    return _section(
        "Cross-validation",
        "A larger C follows the training rows more closely. Each value was scored on held-out rows.",
        picture("The held-out score at each C", lambda figure: path(estimator, ax=figure.gca())),
    )


def _certificate(estimator: Any) -> Markup:
    report = estimator.report_
    figures = {
        "Gap": f"{estimator.gap_:.2g}",
        "Objective": f"{report.primal:.6g}",
        "Lower bound": f"{report.dual:.6g}",
        "Iterations": f"{estimator.n_iter_:,}",
        "Seconds": f"{report.seconds:.3g}",
    }
    return _section(
        "Training",
        "The gap proves how close the fit came to the best possible value of its objective. "
        "It says nothing about how well the model predicts.",
        *([] if estimator.converged_ else [tag("p", report.shortfall(estimator.tol), class_="warning")]),
        cards(figures),
        picture("The gap as the fit went on", lambda figure: convergence(estimator, ax=figure.gca())),
    )


def _settings(model: Parts) -> Markup:
    parameters = model.estimator.get_params(deep=False)
    # A list of folds would name the training rows.
    shown = [(name, value) for name, value in parameters.items() if name != "cv" or isinstance(value, int)]
    chips = (tag("code", f"{name}={value}") for name, value in shown if value is not None)
    content = [tag("div", *chips, class_="chips")]
    if model.encoder is not None:
        used = [(column.name, column.kind, f"{column.width:,}") for column in model.encoder.columns]
        unused = [(name, f"left out: {reason}", "") for name, reason in model.encoder.left_out.items()]
        content += [tag("h3", "Columns"), table(["Column", "Used as", "Features"], unused + used)]
    return _section("Settings", "How the model was set up.", *content)
