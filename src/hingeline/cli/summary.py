"""What `train` and `evaluate` print. The same facts go into --json."""

from typing import TYPE_CHECKING, Any

import numpy as np

from hingeline.cli.label_summary import print_held_out
from hingeline.cli.terminal import counted, percent, print_classes, print_table
from hingeline.estimators.parts import SPLITS, advice, parts
from hingeline.io.names import listing

if TYPE_CHECKING:
    from hingeline.estimators.trained import Trained
    from hingeline.tables.encoder import Encoder

MAX_MATRIX_CLASSES = 15  # a wider confusion matrix does not fit a terminal
_TITLES = {"category": "categories", "text": "text", "time": "times of day"}


def of_training(trained: "Trained") -> dict[str, Any]:
    estimator, encoder, summary = trained
    names, held_out = parts(estimator).class_names, getattr(estimator, "held_out_", None)
    if held_out and held_out.get("positive") is not None:
        held_out = held_out | {"positive": names[held_out["positive"]]}
    coef, threshold = estimator.coef_, getattr(estimator, "threshold_", None)
    if is_multilabel := parts(estimator).is_multilabel:
        threshold = "f1" if estimator.threshold == "f1" else float(estimator.threshold_[0])
    return plain(summary) | {
        "multilabel": is_multilabel,
        "features": estimator.n_features_in_,
        "classes": len(names),
        "labels": names,
        "columns": {column.name: column.kind for column in encoder.columns} if encoder else {},
        "left_out": encoder.left_out if encoder else {},
        "ramps": bool(encoder and encoder.has_ramps),
        "C": float(estimator.C_ if hasattr(estimator, "C_") else estimator.C),
        "loss": getattr(estimator, "loss_", estimator.loss),
        "penalty": estimator.penalty,
        "threshold": threshold,
        "prune": getattr(estimator, "prune", 0.0),
        "nonzero_weights": int(np.count_nonzero(coef if isinstance(coef, np.ndarray) else coef.data)),
        "objective": float(estimator.objective_),
        "gap": float(estimator.gap_),
        "converged": bool(estimator.converged_),
        "seconds": float(estimator.report_.seconds),
        "cross_validation": held_out and plain(held_out),
    }


def plain(facts: dict[str, Any]) -> dict[str, Any]:
    """Without what only the report draws."""
    return {
        key: value for key, value in facts.items() if key != "curves" and not isinstance(value, np.ndarray)
    }


def print_training(result: dict[str, Any], trained: "Trained") -> None:
    print_table("Data", _data(result, trained.encoder))
    model = f"{result['loss']} loss, {result['penalty']} penalty, C = {result['C']:.4g}"
    model += ", with ramps on the numbers" * result["ramps"]
    outcome = "converged" if result["converged"] else "NOT converged"
    if result["multilabel"]:
        model += f", {counted(result['nonzero_weights'], 'weight')}"
        model += ", thresholds tuned for F1" * (result["threshold"] == "f1")
    outcome = f"after pruning; before it, {outcome}" if result["prune"] else outcome
    fit = [
        ("model", model),
        ("objective", f"{result['objective']:.8g}"),
        ("gap", f"{result['gap']:.1e}, {outcome} in {result['seconds']:.2f} s"),
    ]
    print_table("Fit: how close the solver came to the optimum", fit)
    if result["multilabel"]:
        print_held_out(trained.estimator)
    elif "training_accuracy" in result:
        print_table("Quality: how well the model predicts", _quality(result))
    else:
        print("Out of core no rows are held out. To measure the model, run hingeline evaluate on other rows.")


def _data(result: dict[str, Any], encoder: "Encoder | None") -> list[tuple[str, str]]:
    skips = {"no label": result["skipped_rows"], "weight 0": result["weightless_rows"]}
    skipped = "".join(f" ({count:,} more skipped: {reason})" for reason, count in skips.items() if count)
    data = [
        ("rows", f"{result['rows']:,}{skipped}"),
        ("features", f"{result['features']:,}"),
        ("classes", f"{result['classes']:,}: {listing(result['labels'], 8)}"),
    ]
    if result["multilabel"]:
        data[-1] = ("labels", data[-1][1])
        hint = ". If it is always one, --no-multilabel makes them classes" * (result["labels_per_row"] == 1)
        data.append(("multilabel", f"a row has {result['labels_per_row']:.3g} on average{hint}"))
    columns = encoder.columns if encoder else []
    for kind, treatment in dict.fromkeys((column.kind, column.treatment) for column in columns):
        names = [column.name for column in columns if (column.kind, column.treatment) == (kind, treatment)]
        data.append((_TITLES.get(kind, f"{kind}s"), f"{listing(names, 12)} ({treatment})"))
    if filled := sorted(result["filled"].items(), key=lambda entry: -entry[1]):
        most = ", ".join(f"{count:,} in {name!r}" for name, count in filled[:6]) + ", ..." * (len(filled) > 6)
        data.append(("filled", f"{counted(sum(result['filled'].values()), 'empty cell')}: {most}"))
    for reason in dict.fromkeys(result["left_out"].values()):
        names = [name for name, its_reason in result["left_out"].items() if its_reason == reason]
        data.append(("left out", f"{listing(names)} ({reason})"))
    return data


def _quality(result: dict[str, Any]) -> list[tuple[str, str]]:
    held_out, rows = result["cross_validation"], []
    if held_out:
        how = f"{counted(held_out['rows'], 'row')} in {counted(held_out['folds'], 'fold')}"
        rows += [("held out", f"{how}, {SPLITS[held_out['split']]}")]
        rows += [(f"cross-validated {name}", value) for name, value in _figures(held_out)]
    else:
        rows += [("cross-validated accuracy", "not measured")]
    rows += [("always the commonest class", percent((held_out or result)["baseline"]))]
    rows += [("training accuracy", percent(result["training_accuracy"]))]
    if result["threshold"] is not None:
        rows += [("threshold", f"{result['labels'][1]!r} above a score of {result['threshold']:.4g}")]
    if held_out and (said := advice(held_out | {"threshold": result["threshold"]}, result["loss"])):
        rows += [("note", said)]
    if result["giveaways"]:
        rows += [("alone gives the label", listing(result["giveaways"]))]
    return rows


def _figures(result: dict[str, Any]) -> list[tuple[str, str]]:
    f1 = "F1, mean of the classes" if result["positive"] is None else f"F1 of {result['positive']!r}"
    return [
        ("accuracy", percent(result["accuracy"])),
        ("balanced accuracy", percent(result["balanced_accuracy"])),
        (f1, percent(result["f1"])),
        ("AUC", "-" if result["auc"] is None else f"{result['auc']:.3f}"),
    ]


def print_evaluation(result: dict[str, Any]) -> None:
    overall = [*_figures(result), ("always the commonest class", percent(result["baseline"]))]
    overall += [("threshold", f"{result['threshold']:.4g}")] if result["threshold"] else []
    print_table(f"Quality on {counted(result['rows'], 'row')}", overall, align="right")
    print_classes("By class", result["per_class"])
    _print_confusion(result["labels"], np.array(result["confusion"]))


def _print_confusion(names: list[str], counts: np.ndarray) -> None:
    if len(names) <= MAX_MATRIX_CLASSES:
        rows = [(name, *(f"{count:,}" for count in row)) for name, row in zip(names, counts, strict=True)]
        return print_table("Confusion: true labels down, predictions across", rows, ("", *names), "right")
    np.fill_diagonal(counts, 0)
    cells = sorted(np.argwhere(counts), key=lambda cell: -counts[tuple(cell)])[:10]
    if worst := [(names[true], names[said], f"{counts[true, said]:,}") for true, said in cells]:
        print_table(
            "Commonest confusions (--json has the whole matrix)", worst, ("true", "predicted", "rows")
        )
