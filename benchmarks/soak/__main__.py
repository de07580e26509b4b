"""Fit seeded random problems, with every option and dirty numbers, and check each certificate."""

import argparse
import time
from collections import Counter

import joblib

from benchmarks.measure import print_table
from benchmarks.soak.cases import draw
from benchmarks.soak.checks import outcome


def ending(seed: int) -> tuple[str, str]:
    case, began = draw(seed), time.perf_counter()
    try:
        status, solver, note = *outcome(case), ""
    except Exception as error:
        status, solver, note = f"FAULT {type(error).__name__}", "", str(error)[:100]
    if not status.startswith(("converged", "refused")):
        seconds = time.perf_counter() - began
        print(f"seed {seed}: {status} {note} after {seconds:.1f} s; {', '.join(case.dirt)}", flush=True)
    return status, solver


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=5000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    arguments, began = parser.parse_args(), time.perf_counter()
    seeds = range(arguments.first, arguments.first + arguments.count)
    statuses, solvers = zip(*joblib.Parallel(-1)(map(joblib.delayed(ending), seeds)), strict=True)
    for title, names in ("outcome", statuses), ("solvers", filter(None, solvers)):
        print_table([title, "problems"], [[name, str(count)] for name, count in Counter(names).most_common()])
        print()
    print(f"{time.perf_counter() - began:.0f} s")
    raise SystemExit(any(name.startswith("FAULT") for name in statuses))


if __name__ == "__main__":
    main()
