"""One cell from start to finish: the optimum, our time, and each peer's."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array
from threadpoolctl import threadpool_limits

import hingeline
from benchmarks.datasets import stored_bytes
from benchmarks.measure import fastest, peak_bytes, timed
from benchmarks.objective import objective
from benchmarks.race.cells import Cell, Task
from benchmarks.race.ladder import GOAL, climb
from benchmarks.race.peers import Peer, peers_for

TIGHT = 1e-6  # the gap to which the optimum is located
CAP_RATIO = 50
OUR_CAP = 60.0  # seconds
TRACING_IS_FREE = 3.0  # seconds: a fit this long is timed while its memory is traced, which saves a run
REMATCHES, QUICK = 2, 2.5  # held where both take less than this many seconds
NOISE = 1.15  # a peer may run this much past the best so far, so that one slow run does not put it out

Result = dict[str, Any]


def fit(task: Task, **options: Any) -> Any:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the tables show the gap
        return hingeline.LinearSVM(**task.options | options).fit(task.X, task.y, task.weights)


def time_ourselves(cell: Cell, task: Task) -> Result:
    """Our warm fit at the default tolerance; where it has no intercept, also the time with one."""
    task = task._replace(options=task.options | cell.ours_only)
    ours = partial(fit, task, max_time=OUR_CAP)
    with_intercept = partial(ours, fit_intercept=True)
    model = ours()  # loading or compiling kernels is neither a fit's time nor its memory
    seconds, memory = timed(partial(peak_bytes, ours))
    if seconds < TRACING_IS_FREE:
        seconds = fastest(ours)[0]
    result = {"data": cell.data_name, "problem": cell.problem_name, "seconds": seconds}
    if not task.options["fit_intercept"]:
        result["intercept_seconds"] = min(timed(with_intercept)[0], fastest(with_intercept)[0])
    gap = 1 - model.report_.dual / _judge(task)(model.coef_, model.intercept_)
    result |= {"solver": model.report_.solver, "gap": gap, "converged": gap <= GOAL, "peak_bytes": memory}
    return result | _streaming_read(task.X)


def locate_optimum(task: Task, our_seconds: float) -> Result:
    """The optimum lies between a tight fit's dual bound and its objective."""
    model = fit(task, tol=TIGHT, max_time=min(OUR_CAP, max(5.0, 20 * our_seconds)))
    return {"lower": model.report_.dual, "upper": _judge(task)(model.coef_, model.intercept_)}


def race_peers(cell: Cell, task: Task, optimum: Result, cap: float, favourite: Result) -> list[Result]:
    """Each peer's time, or the cap that it missed. An earlier run's winner goes first, from its tolerance."""
    peers = [peer for peer in peers_for(task) if cell.only_peer in ("", peer.name)]
    judge, as_csr = _judge(task), task._replace(X=sparse.csr_matrix(task.X))
    results = []
    for peer in sorted(peers, key=lambda peer: peer.name != favourite.get("name")):
        if peer.name == favourite.get("name"):
            peer = peer._replace(first_tolerance=favourite["tolerance"])
        results.append(_race_peer(peer, as_csr if peer.wants_csr else task, judge, optimum, cap))
        cap = min(cap, NOISE * (results[-1]["seconds"] or cap))
    return results


def rematch(cell: Cell, task: Task, result: Result, winner: Result) -> None:
    """A machine's speed drifts, so the two fastest run again in turns, and each keeps its best time."""
    ours = partial(fit, task, **cell.ours_only)
    alone = replace(cell, only_peer=winner["name"])
    for _ in range(REMATCHES * (max(winner["seconds"], result["seconds"]) < QUICK)):
        result["seconds"] = min(result["seconds"], fastest(ours)[0])
        if "intercept_seconds" in result:
            seconds, _ = fastest(partial(ours, fit_intercept=True))
            result["intercept_seconds"] = min(result["intercept_seconds"], seconds)
        (again,) = race_peers(alone, task, result["optimum"], 2 * winner["seconds"], winner)
        winner["seconds"] = min(winner["seconds"], again["seconds"] or np.inf)


def _race_peer(peer: Peer, task: Task, judge: Callable[..., float], optimum: Result, cap: float) -> Result:
    # Measuring from the upper end of the optimum's interval gives peers the benefit of the doubt.
    runs, ending = climb(
        partial(peer.fit, task),
        lambda model: judge(*model()) / optimum["upper"] - 1,
        peer.first_tolerance,
        cap,
    )
    closest = min((run.excess for run in runs), default=None)
    if closest is not None and (1 + closest) * optimum["upper"] < optimum["lower"] * (1 - 1e-9):
        raise AssertionError(f"{peer.name} went below our dual bound: the certificate is false.")
    best = min((run for run in runs if run.excess <= GOAL), key=lambda run: run.seconds, default=None)
    return {
        "name": peer.name,
        "seconds": best and best.seconds,
        "tolerance": best and best.tolerance,
        "closest": closest,
        "ending": ending,
        "cap": cap,
    }


def _judge(task: Task) -> Callable[..., float]:
    weights = 1.0 if task.weights is None else task.weights
    X = check_array(task.X, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False)
    return partial(objective, X, task.y, sample_weight=weights, **task.options)


def _streaming_read(X: Any) -> Result:
    """The time in which BLAS reads as many bytes as X holds, on one core or all, whichever is faster."""
    size = stored_bytes(X if sparse.issparse(X) else np.asarray(X))
    block = np.ones(max(1, size // 8))
    read = partial(fastest, lambda: block @ block, budget=0.1, most=20)
    with threadpool_limits(1):
        alone, _ = read()
    return {"input_bytes": size, "read_seconds": min(alone, read()[0])}
