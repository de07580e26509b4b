"""One peer on one cell: its fastest run that reaches the goal, over a ladder of its tolerances."""

import math
import multiprocessing
import signal
import warnings
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from threadpoolctl import ThreadpoolController

from benchmarks.measure import timed

GOAL = 1e-4  # the objective's relative excess over the optimum
RUNG = 10**0.5  # the ratio of neighbouring tolerances
LOOSEST, TIGHTEST = -3, 16  # rungs, counted from a peer's first tolerance
COLD_START = 0.5  # seconds granted to the first run beyond the cap: it starts threads and touches new memory
# A peer is dropped once its failed runs add up to four caps, or to one if it is still far off.
FAR_OFF = 1e-2
PATIENCE = 1.0  # seconds: a shorter cap counts as this long there
REPEAT_SECONDS, MOST_REPEATS = 0.5, 9

_BLAS = ThreadpoolController().select(user_api="blas")


class Run(NamedTuple):
    tolerance: float | None
    seconds: float
    excess: float


def climb(
    fit: Callable[[Any], Any], excess_of: Callable[[Any], float], first: float | None, cap: float
) -> tuple[list[Run], str]:
    """Every run that finished, and why the climb ended: "done", "capped" or "crashed".

    It runs in a child process, which an alarm kills when a run passes `cap` seconds, even inside C code.
    """
    context = multiprocessing.get_context("fork")
    inbox, outbox = context.Pipe(duplex=False)
    child = context.Process(target=_child, args=(fit, excess_of, first, cap, outbox), daemon=True)
    child.start()
    outbox.close()
    runs = list(_received(inbox))
    child.join()
    return runs, {0: "done", -signal.SIGALRM: "capped"}.get(child.exitcode or 0, "crashed")


def search(run: Callable[[float | None], Run], first: float | None, cap: float) -> None:
    """Find the loosest tolerance that reaches the goal, and repeat that run while repeats are cheap."""
    best = run(None) if first is None else _loosest_success(lambda rung: run(first / RUNG**rung), cap)
    if best and best.excess <= GOAL:
        for _ in range(min(MOST_REPEATS - 1, int(REPEAT_SECONDS / best.seconds))):
            run(best.tolerance)


def _loosest_success(run: Callable[[int], Run], cap: float) -> Run | None:
    failures: list[Run] = []
    failed, rung = LOOSEST - 1, 0
    while (best := run(rung)).excess > GOAL:
        failures.append(best)
        caps_spent = sum(failure.seconds for failure in failures) / max(cap, PATIENCE)
        if rung == TIGHTEST or caps_spent > (1 if best.excess > FAR_OFF else 4):
            return None
        failed, rung = rung, min(rung + _stride(failures, rung - failed), TIGHTEST)
    while rung - 1 > failed and (looser := run(rung - 1)).excess <= GOAL:
        best, rung = looser, rung - 1
    return best


def _stride(failures: list[Run], last_stride: int) -> int:
    """How many rungs to climb next."""
    *earlier, latest = failures
    if earlier and latest.excess > 0.8 * earlier[-1].excess and latest.seconds < 1.2 * earlier[-1].seconds:
        return 2 * last_stride  # the tolerance changed nothing: an iteration limit, or a long Newton step
    # Skip only rungs that would fail even if the excess fell with the tolerance's square.
    return max(1, int(math.log(min(latest.excess, 1) / GOAL, RUNG) / 2))


def _child(
    fit: Callable[[Any], Any],
    excess_of: Callable[[Any], float],
    first: float | None,
    cap: float,
    outbox: Connection,
) -> None:
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    limits = iter([cap + COLD_START])

    def run(tolerance: float | None) -> Run:
        signal.setitimer(signal.ITIMER_REAL, next(limits, cap))
        seconds, model = timed(lambda: fit(tolerance))
        signal.setitimer(signal.ITIMER_REAL, 0)
        with _BLAS.limit(limits=1):  # BLAS threads would go on spinning into the next run
            result = Run(tolerance, seconds, excess_of(model))
        outbox.send(result)
        return result

    search(run, first, cap)


def _received(inbox: Connection) -> Iterator[Run]:
    try:
        while True:
            yield inbox.recv()
    except EOFError:
        inbox.close()
