"""What `train` and `evaluate` print of a multilabel model's quality."""

from typing import Any

from hingeline.cli.terminal import counted, percent, print_classes, print_table
from hingeline.estimators.label_figures import commonest, label_advice, rank_table
from hingeline.estimators.parts import SPLITS

_LISTED = 15  # labels


def print_held_out(estimator: Any) -> None:
    title = "Quality: how well the model predicts"
    if not (held_out := getattr(estimator, "held_out_", None)):
        return print_table(title, [("cross-validated precision", "not measured")])
    how = f"{counted(held_out['rows'], 'row')} in {counted(held_out['folds'], 'fold')}"
    rows = [("held out", f"{how}, {SPLITS[held_out['split']]}"), *_f1(held_out, "cross-validated ")]
    said = label_advice(held_out, estimator)
    print_table(title, [*rows, ("note", said)] if said else rows)
    _print_ranks("Each held-out row's best labels", held_out)


def print_evaluation(result: dict[str, Any]) -> None:
    print_table(f"Quality on {counted(result['rows'], 'row')}", _f1(result), align="right")
    _print_ranks("Each row's best labels", result)
    entries = [result["per_label"][k] for k in commonest(result, _LISTED)]
    is_all = len(entries) == len(result["per_label"])
    print_classes("By label" if is_all else "The commonest labels (--json has all)", entries)


def _f1(result: dict[str, Any], prefix: str = "") -> list[tuple[str, str]]:
    return [(f"{prefix}{kind} F1", percent(result[f"{kind}_f1"])) for kind in ("micro", "macro")]


def _print_ranks(title: str, result: dict[str, Any]) -> None:
    head, rows = rank_table(result)
    bare = result["rows_without_labels"]
    print_table(title + f" (0 for {counted(bare, 'row')} without any)" * bool(bare), rows, head, "right")
