"""Race Hingeline against its peers, print a table for each group, and keep the results."""

import argparse
import contextlib
from collections.abc import Iterator
from pathlib import Path

import hingeline
from benchmarks.datasets import available, command_line, load
from benchmarks.measure import duration, fastest, rounded, table_head, table_row
from benchmarks.race import judge, peers, results, tables
from benchmarks.race.cells import ADULT, FASHION, GROUPS, Cell, cells


def main() -> None:
    arguments = _arguments()
    peers.compile_bindings()
    kept = results.read(arguments.results)
    for name in GROUPS if "all" in arguments.group else arguments.group:
        group = kept["groups"].setdefault(name, {"cells": {}})
        for _ in _run_group(name, group, arguments):
            if not arguments.ours_only:
                results.write(arguments.results, kept)


def _run_group(name: str, group: dict, arguments: argparse.Namespace) -> Iterator[None]:
    """Measure the chosen cells into `group`, and yield after each change to it."""
    every = cells(name, arguments.folder)
    chosen = [cell for cell in every if any(text in cell.name for text in arguments.only)]
    if not chosen:
        return
    known, group["cap"] = group["cells"], arguments.cap
    print(f"## {name}\n\n{table_head(tables.COLUMNS)}")
    for cell in chosen:
        known[cell.name] = _race(cell, known.get(cell.name, {}), arguments)
        group["cells"] = {each.name: known[each.name] for each in every if each.name in known}
        print(table_row(tables.row(known[cell.name])), flush=True)
        yield
    print(f"\n{tables.summary([known[cell.name] for cell in chosen])}\n")
    if name in NOTES and chosen[-1] == every[-1]:
        group["note"] = NOTES[name](arguments.folder, known[every[-1].name])
        print(f"{group['note']}\n")
        yield


def _arguments() -> argparse.Namespace:
    parser = command_line(__doc__)
    parser.add_argument("--group", nargs="+", choices=[*GROUPS, "all"], default=["main"])
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="TEXT", help="cells whose name holds a TEXT"
    )
    parser.add_argument("--cap", type=float, default=60.0, help="the most seconds for a peer's run")
    parser.add_argument("--ours-only", action="store_true", help="compare with kept peer times; keep nothing")
    parser.add_argument("--results", type=Path, default=results.DEFAULT_PATH)
    return parser.parse_args()


def _race(cell: Cell, earlier: judge.Result, arguments: argparse.Namespace) -> judge.Result:
    """An earlier result lends what does not depend on timing: the optimum, and which peer to try first."""
    task = cell.task(arguments.folder)
    result = judge.time_ourselves(cell, task)
    if arguments.ours_only:
        return result | {"peers": earlier.get("peers", [])}
    optimum = earlier.get("optimum")
    if not optimum or optimum["upper"] > optimum["lower"] * (1 + 2 * judge.TIGHT):
        optimum = judge.locate_optimum(task, result["seconds"])
    cap = min(arguments.cap, judge.CAP_RATIO * result["seconds"])
    favourite = tables.winner(earlier) or {}
    result |= {"optimum": optimum, "peers": judge.race_peers(cell, task, optimum, cap, favourite)}
    if winner := tables.winner(result):
        judge.rematch(cell, task, result, winner)
    return result


def _in_gram_products(folder: Path | None, result: judge.Result) -> str:
    X, _ = load(folder, FASHION.data, FASHION.prepare)
    seconds, _ = fastest(lambda: X.T @ X, budget=3)
    return (
        f"On {result['data']}, one float64 `X.T @ X` takes {duration(seconds)}, "
        f"so the fit costs {rounded(result['seconds'] / seconds)} such products."
    )


def _refusal(folder: Path | None, _: judge.Result) -> str:
    X, y = load(folder, ADULT.data)

    def refuse() -> None:
        with contextlib.suppress(hingeline.NotSeparableError):
            hingeline.LinearSVM(C=float("inf")).fit(X, y)
            raise AssertionError("The hard margin was not refused.")

    soft, hard = (
        fastest(call, budget=30, most=4)[0] for call in (lambda: hingeline.LinearSVM().fit(X, y), refuse)
    )
    return (
        f"A hard margin on {available(folder, ADULT.data)} is refused after {duration(hard)}, "
        f"{rounded(hard / soft)} times the {duration(soft)} of a default fit."
    )


NOTES = {"multiclass": _in_gram_products, "family": _refusal}

if __name__ == "__main__":
    main()
