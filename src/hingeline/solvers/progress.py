"""The lines that ``verbose`` prints to standard error."""

import sys

from hingeline.solvers.report import Record, Report


def print_header() -> None:
    _print(f"{'iteration':>9}  {'solver':<17}  {'primal':>15}  {'dual':>15}  {'gap':>8}  {'seconds':>8}")


def print_record(record: Record, solver: str) -> None:
    _print(
        f"{record.iteration:>9}  {solver:<17}  {record.primal:>15.9g}  {record.dual:>15.9g}  "
        f"{record.gap:>8.1e}  {record.seconds:>8.3f}"
    )


def print_outcome(report: Report) -> None:
    outcome = "converged" if report.status == "converged" else f"stopped ({report.status})"
    _print(f"{outcome} with a gap of {report.gap:.1e} after {report.seconds:.3f} s")


def _print(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
