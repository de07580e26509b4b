"""`hingeline train`."""

from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hingeline.cli.guards import check_output
from hingeline.cli.options import Data, Json, gathered, option, reads_data
from hingeline.cli.terminal import note, print_json, working
from hingeline.io.files import find
from hingeline.io.options import ColumnOptions, ReadOptions

_COLUMNS, _MODEL, _SOLVER = "Columns of a table (decided from their cells unless given)", "Model", "Solver"
_HELD_OUT, _LARGE = "Cross-validation", "Data larger than memory"


def _columns(help: str) -> object:
    return option(_COLUMNS, help, metavar="COLUMN")


def _checked_c(text: str) -> str:
    try:
        is_valid = text.lower() == "auto" or float(text) > 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise typer.BadParameter("it must be a positive number, auto or inf.")
    return text.lower()


def _checked_penalty(name: str) -> str:
    from hingeline.problem.penalty import PENALTIES  # --help does without NumPy

    if name not in PENALTIES:
        raise typer.BadParameter(f"it must be one of {', '.join(PENALTIES)}.")
    return name


def _checked_threshold(text: str | None) -> float | str | None:
    if text is None or (goal := text.lower().replace("-", "_")) in ("f1", "balanced_accuracy"):
        return text and goal
    try:
        return float(text)
    except ValueError:
        raise typer.BadParameter("it must be a score, f1 or balanced_accuracy.") from None


def _out_of_core(given: dict[str, Any]) -> Any:
    """The module that trains through Dask. What it cannot do is refused before the data is read."""
    asked = [
        f"--{name}" for name in ("cv", "probability", "group", "time", "ramps", "multilabel") if given[name]
    ]
    if asked := asked + ["a tuned --threshold"] * isinstance(given["threshold"], str):
        raise ValueError(
            f"Leave out {' and '.join(asked)} with --memory-limit and --scheduler: that works in memory only."
        )
    if not (find_spec("dask") and find_spec("distributed")):
        raise ImportError("--memory-limit and --scheduler need Dask: pip install 'hingeline[dask]'.")
    return import_module("hingeline.cli.out_of_core")


@reads_data
def train(
    data: Data,
    output: Annotated[Path, option(None, "The model file to write.", "-o", "--output", metavar="MODEL")],
    target: Annotated[
        list[str] | None,
        option(None, "A table's column of labels. Repeat it for several 0/1 columns.", metavar="COLUMN"),
    ] = None,
    multilabel: Annotated[
        bool | None,
        option(
            None,
            "Whether a row has any number of labels. By default the data shows it.",
            "--multilabel/--no-multilabel",
        ),
    ] = None,
    json: Json = False,
    cv: Annotated[
        int | None,
        option(_HELD_OUT, "Folds; 0 for none. By default 5, and fewer on large data.", metavar="N", min=0),
    ] = None,
    group: Annotated[
        str | None, option(_HELD_OUT, "Hold out rows with one value here together.", metavar="COLUMN")
    ] = None,
    time: Annotated[
        str | None, option(_HELD_OUT, "Hold out later rows, and train on earlier ones.", metavar="COLUMN")
    ] = None,
    text: Annotated[list[str] | None, _columns("Use as text. Like the next three, can be repeated.")] = None,
    categorical: Annotated[list[str] | None, _columns("Use as categories.")] = None,
    numeric: Annotated[list[str] | None, _columns("Use as numbers or dates.")] = None,
    drop: Annotated[list[str] | None, _columns("Leave out.")] = None,
    weight: Annotated[str | None, _columns("Take the rows' weights from it.")] = None,
    exact_labels: Annotated[
        bool, option(_COLUMNS, "Allow a rare label that differs from another only in case.", "--exact-labels")
    ] = False,
    c: Annotated[
        str,
        option(
            _MODEL,
            "The weight of the loss: a number, auto (by cross-validation) or inf (the hard margin).",
            "-C",
            metavar="VALUE",
            callback=_checked_c,
        ),
    ] = "auto",
    loss: Annotated[
        Literal["auto", "hinge", "squared_hinge"],
        option(_MODEL, "hinge, squared_hinge or auto (by cross-validation).", metavar="NAME"),
    ] = "auto",
    ramps: Annotated[
        bool | None,
        option(
            _MODEL, "Let the effects of numbers bend. By default -C auto tries both.", "--ramps/--no-ramps"
        ),
    ] = None,
    threshold: Annotated[
        str | None,
        option(
            _MODEL,
            "The score that divides two classes or gives a label; f1 or balanced_accuracy tunes it.",
            metavar="VALUE",
            callback=_checked_threshold,
        ),
    ] = None,
    prune: Annotated[
        float | None,
        option(_MODEL, "Drop a multilabel model's weights below this size.", metavar="VALUE", min=0),
    ] = None,
    multi_class: Annotated[
        Literal["weston_watkins", "crammer_singer", "ovr"],
        option(_MODEL, "weston_watkins, crammer_singer or ovr.", metavar="NAME"),
    ] = "weston_watkins",
    delta: Annotated[float, option(_MODEL, "The margin that scores should keep.")] = 1.0,
    penalty: Annotated[
        str, option(_MODEL, "Such as l2, l1 or elasticnet.", metavar="NAME", callback=_checked_penalty)
    ] = "l2",
    l1_ratio: Annotated[float, option(_MODEL, "L1's share of the elastic net.")] = 0.5,
    max_norm: Annotated[
        float | None, option(_MODEL, "A bound on the length of each class's weights.")
    ] = None,
    fit_intercept: Annotated[
        bool, option(_MODEL, "Fit an unpenalised intercept.", show_default=False)
    ] = True,
    standardize: Annotated[
        bool, option(_MODEL, "Standardise every feature. A table's numbers always are.", "--standardize")
    ] = False,
    class_weight: Annotated[
        list[str] | None, option(_MODEL, "balanced, or LABEL=WEIGHT, which can be repeated.", metavar="TEXT")
    ] = None,
    probability: Annotated[
        bool, option(_MODEL, "Calibrate probabilities for predict.", "--probability")
    ] = False,
    tol: Annotated[float, option(_SOLVER, "Stop at this relative duality gap.")] = 1e-4,
    max_iter: Annotated[int | None, option(_SOLVER, "A limit on iterations.", metavar="N")] = None,
    max_time: Annotated[float | None, option(_SOLVER, "A limit on each fit.", metavar="SECONDS")] = None,
    solver: Annotated[
        Literal["auto", "newton", "coordinate"],
        option(_SOLVER, "auto, newton or coordinate.", metavar="NAME"),
    ] = "auto",
    n_jobs: Annotated[int | None, option(_SOLVER, "Threads to fit on; by default all.", metavar="N")] = None,
    random_state: Annotated[int, option(_SOLVER, "Seeds the sweeps and the folds.", metavar="N", min=0)] = 0,
    verbose: Annotated[
        bool | None,
        option(_SOLVER, "Show the gap as it closes. By default, on large data.", "--verbose/--quiet"),
    ] = None,
    memory_limit: Annotated[
        str | None, option(_LARGE, "Train out of core within this much, such as 3GB.", metavar="SIZE")
    ] = None,
    scheduler: Annotated[
        str | None, option(_LARGE, "Train on the Dask cluster with this scheduler.", metavar="ADDRESS")
    ] = None,
    **reading: Any,
) -> None:
    """Train a model and say how good it is. DATA is a table, a LIBSVM file, or shards of either."""
    given = locals() | reading
    if cv == 1:
        raise ValueError("--cv takes at least 2 folds, or 0 for none.")
    paths = find(data)
    check_output(output, paths)
    in_memory = memory_limit is None and scheduler is None
    if not in_memory:
        out_of_core = _out_of_core(given)
        cluster = out_of_core.Cluster.of(memory_limit, scheduler)
    with working(f"Reading {paths[0] if len(paths) == 1 else f'{len(paths):,} files'}") as progress:
        from hingeline.tables.training import scan

        read, columns = gathered(ReadOptions, given), gathered(ColumnOptions, given)
        training = scan(paths, target, replace(read, multilabel=multilabel), columns, in_memory, progress)
    from hingeline.cli import fitting, summary

    trained = fitting.fit(training, given) if in_memory else out_of_core.fit(training, given, cluster)
    model = fitting.model(training, trained, given)
    model.save(output)
    result = summary.of_training(trained)
    if json:
        print_json(result)
    else:
        summary.print_training(result, trained)
    note(f"Saved the model to {output}.")
