"""The report's sections for a multilabel model. Their length does not grow with the number of labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from hingeline.estimators.label_figures import commonest, label_advice, rank_table
from hingeline.estimators.parts import Parts
from hingeline.metrics import per_label
from hingeline.plots.page import Markup, beside, cards, chips, section, table, tag
from hingeline.plots.quality import ON_GIVEN_ROWS, on_held_out_rows, percent, shares, warnings

_SHOWN, _LISTED = 15, 200  # labels
_FEATURES = 6  # of each
_BANDS = np.append(1, 10 ** np.arange(1, 10))  # of labels, by their rows


def label_sections(model: Parts, given: dict[str, Any] | None) -> Iterator[Markup]:
    """`given` is a `LabelScorecard`'s result on the report's own rows."""
    if held_out := getattr(model.estimator, "held_out_", None):
        said = warnings(label_advice(held_out, model.estimator))
        yield section("Quality on held-out rows", on_held_out_rows(held_out), *_figures(held_out), *said)
    if given:
        yield section("Quality on the rows given", ON_GIVEN_ROWS, *_figures(given))
    yield _labels(model, given or held_out)


def _figures(result: dict[str, Any]) -> Iterator[Markup]:
    yield cards(
        {
            "Precision at 1": percent(result["precision_at"]["1"]),
            "Micro F1": percent(result["micro_f1"]),
            "Macro F1": percent(result["macro_f1"]),
            "Rows": f"{result['rows']:,}",
        }
    )
    counts = result["counts"]
    bands = np.searchsorted(_BANDS, counts[2], side="right") - 1
    present = np.unique(bands[bands >= 0])[::-1]
    names = [f"{_BANDS[band]:,} to {_BANDS[band + 1] - 1:,}" for band in present]
    sums = np.array([counts[:, bands == band].sum(axis=1) for band in present]).reshape(-1, 3).T
    rows = [
        (each["label"], f"{np.count_nonzero(bands == band):,}", *shares(each))
        for band, each in zip(present, per_label(sums, names), strict=True)
    ]
    by_size = table(["Rows", "Labels", "Precision", "Recall", "F1"], rows, "numbers")
    by_rank = [tag("h3", "Each row's best labels"), table(*rank_table(result), "numbers")]
    yield beside(by_rank, [tag("h3", "Common and rare labels"), by_size])


def _labels(model: Parts, result: dict[str, Any] | None) -> Markup:
    count = len(model.class_names)
    numbers = list(commonest(result, _LISTED) if result else range(min(count, _LISTED)))
    head, rows = ["Label"], [[model.class_names[k]] for k in numbers]
    if result:
        head += ["Rows", "Precision", "Recall", "F1"]
        entries = per_label(result["counts"][:, numbers], [name for (name,) in rows])
        rows = [[each["label"], f"{each['rows']:,}", *shares(each)] for each in entries]
    coef = sparse.csr_array(model.estimator.coef_[numbers])
    for row, start, end in zip(rows, coef.indptr, coef.indptr[1:], strict=False):
        weights, columns = coef.data[start:end], coef.indices[start:end]
        best = np.argsort(-weights, kind="stable")[: min(_FEATURES, np.count_nonzero(weights > 0))]
        names = (_feature(model, column) for column in columns[best])
        row.append(tag("td", chips(names)))
    which = "The commonest come first." if result else "In sorted order."
    if count > _LISTED:
        which += f" These are {_LISTED} of {count:,}; hingeline evaluate --json gives the figures of all."
    return section(
        "Labels", which, table([*head, "Features that speak for it"], rows, "labels", shown=_SHOWN)
    )


def _feature(model: Parts, column: int) -> str:
    if model.feature_names is None:
        return f"x{getattr(model.estimator, 'index_base_', 0) + column}"
    columns, name = model.encoder.columns if model.encoder else [], model.feature_names[column]
    return name.removeprefix(f"{columns[0].name}: ") if len(columns) == 1 else name
