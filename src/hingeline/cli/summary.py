"""What `train` and `evaluate` print. The same facts go into --json."""

from typing import Any

import numpy as np

from hingeline.cli.terminal import counted, percent, print_table
from hingeline.estimators.parts import parts
from hingeline.io.names import listing
from hingeline.io.training_set import TrainingSet

MAX_MATRIX_CLASSES = 15  # a wider confusion matrix does not fit a terminal
_TREATMENTS = {
    "number": ("numbers", "standardised, with the mean for empty cells"),
    "date": ("dates", "as standardised numbers"),
    "time": ("times", "as numbers, with their hour"),
    "embedding": ("embeddings", "as they are"),
    "category": ("categories", "one-hot"),
    "text": ("text", "tf-idf of words and runs of characters"),
}


def chosen_c(estimator: Any) -> float:
    return float(estimator.C_ if hasattr(estimator, "C_") else estimator.C)


def of_training(training: TrainingSet, model: Any) -> dict[str, Any]:
    estimator, encoder = getattr(model, "estimator_", model), getattr(model, "encoder_", None)
    return {
        "rows": sum(training.rows.values()),
        "skipped_rows": training.skipped,
        "features": training.n_features,
        "classes": len(estimator.classes_),
        "labels": parts(estimator).class_names,
        "columns": {column.name: column.kind for column in encoder.columns} if encoder else {},
        "left_out": encoder.left_out if encoder else {},
        "C": chosen_c(estimator),
        "loss": estimator.loss,
        "penalty": estimator.penalty,
        "nonzero_weights": int(np.count_nonzero(estimator.coef_)),
        "objective": float(estimator.objective_),
        "gap": float(estimator.gap_),
        "converged": bool(estimator.converged_),
        "seconds": float(estimator.report_.seconds),
    }


def print_training(result: dict[str, Any]) -> None:
    skipped = f" ({result['skipped_rows']:,} more skipped: no label)" if result["skipped_rows"] else ""
    data = [
        ("rows", f"{result['rows']:,}{skipped}"),
        ("features", f"{result['features']:,}"),
        ("classes", f"{result['classes']:,}: {listing(result['labels'], 8)}"),
    ]
    for kind, (title, treatment) in _TREATMENTS.items():
        if names := [name for name, its_kind in result["columns"].items() if its_kind == kind]:
            data.append((title, f"{listing(names, 12)} ({treatment})"))
    for reason in dict.fromkeys(result["left_out"].values()):
        names = [name for name, its_reason in result["left_out"].items() if its_reason == reason]
        data.append(("left out", f"{listing(names)} ({reason})"))
    print_table("Data", data)
    outcome = "converged" if result["converged"] else "NOT converged"
    fit = [
        ("model", f"{result['loss']} loss, {result['penalty']} penalty, C = {result['C']:.4g}"),
        ("objective", f"{result['objective']:.8g}"),
        ("gap", f"{result['gap']:.1e}, {outcome} in {result['seconds']:.2f} s"),
    ]
    print_table("Fit: how close the solver came to the optimum", fit)
    if "training_accuracy" in result:
        print_table("Quality: how well the model predicts", _quality(result))


def _quality(result: dict[str, Any]) -> list[tuple[str, str]]:
    rows = [("training accuracy", percent(result["training_accuracy"]))]
    if held_out := result["cross_validation"]:
        rows.append(
            ("cross-validated accuracy", f"{percent(held_out['accuracy'])} ({held_out['folds']} folds)")
        )
        rows.append(("cross-validated balanced accuracy", percent(held_out["balanced_accuracy"])))
        rows.append(("cross-validated AUC", f"{held_out['auc']:.3f}"))
    else:
        rows.append(("cross-validated accuracy", "not measured; see --cv"))
    return [*rows, ("always the commonest class", percent(result["baseline"]))]


def print_evaluation(result: dict[str, Any]) -> None:
    overall = [
        ("accuracy", percent(result["accuracy"])),
        ("balanced accuracy", percent(result["balanced_accuracy"])),
        ("AUC", "-" if result["auc"] is None else f"{result['auc']:.3f}"),
        ("always the commonest class", percent(result["baseline"])),
    ]
    print_table(f"Quality on {counted(result['rows'], 'row')}", overall, align="right")
    classes = [
        (entry["label"], percent(entry["precision"]), percent(entry["recall"]), f"{entry['rows']:,}")
        for entry in result["per_class"]
    ]
    print_table("By class", classes, ("label", "precision", "recall", "rows"), "right")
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
