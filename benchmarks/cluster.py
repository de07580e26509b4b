"""Two one-thread Dask workers against two threads in memory, and what the rounds between them cost."""

import argparse
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

from benchmarks.measure import duration, fastest, print_table, rounded, timed
from benchmarks.out_of_core import overlapping_classes
from hingeline import LinearSVM
from hingeline.backends.dask.hosts import Workers

PARTITIONS = 20


@contextmanager
def two_workers() -> Iterator[Client]:
    """As Dask starts them by default, with the solver's kernels loaded."""
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        LinearSVM().fit(*persisted(100_000, 10))
        yield client


def persisted(rows: int, features: int) -> tuple[da.Array, da.Array]:
    """Generated rows, in the workers' memory."""
    size = rows // PARTITIONS
    parts = [dask.delayed(overlapping_classes)(size, features, seed) for seed in range(PARTITIONS)]
    X = da.concatenate([da.from_delayed(part[0], (size, features), np.float32) for part in parts])
    y = da.concatenate([da.from_delayed(part[1], (size,), np.int32) for part in parts])
    wait(both := dask.persist(X, y))
    return both


def in_memory(rows: int, features: int) -> tuple[np.ndarray, np.ndarray]:
    """The same rows, here."""
    parts = [overlapping_classes(rows // PARTITIONS, features, seed) for seed in range(PARTITIONS)]
    return np.concatenate([X for X, _ in parts]), np.concatenate([y for _, y in parts])


def traffic(X: da.Array, y: da.Array) -> list[int]:
    """For each round of a fit, the bytes that went to one worker and came back."""
    sizes, run = [], Workers.run

    def counted(self: Workers, calls: list[bytes], holdings: Any) -> Any:
        answers = run(self, calls, holdings)
        sizes.append(sum(map(len, calls)) + max(len(pickle.dumps(answer)) for answer in answers.values()))
        return answers

    with mock.patch.object(Workers, "run", counted):
        LinearSVM().fit(X, y)
    return sizes


def compare(rows: int, features: int, latency: float) -> list[Any]:
    X, y = in_memory(rows, features)
    here, expected = fastest(lambda: LinearSVM(solver="newton", n_jobs=2).fit(X, y), budget=8, most=2)
    X, y = persisted(rows, features)
    sizes = traffic(X, y)
    there, model = timed(lambda: LinearSVM().fit(X, y))
    assert model.converged_
    assert abs(model.objective_ / expected.objective_ - 1) <= 1e-4
    times = duration(here), duration(there), rounded(there / here), duration(here + len(sizes) * latency)
    kilobytes = (f"{rounded(size / 1e3)} kB" for size in (np.median(sizes), max(sizes), sum(sizes)))
    return [f"{rows:,} x {features}", *times, model.n_iter_, len(sizes), *kilobytes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "shapes", nargs="*", default=["500000x50", "5000000x50", "1000000x200"], metavar="ROWSxD"
    )
    shapes = [tuple(map(int, shape.split("x"))) for shape in parser.parse_args().shapes]
    with two_workers():
        X, y = persisted(2000, 10)
        latency = timed(lambda: LinearSVM().fit(X, y))[0] / len(traffic(X, y))
        print(f"A round with next to no work takes {duration(latency)}.\n")
        times = ["in memory", "two workers", "ratio", "cost model"]
        names = ["data", *times, "Newton steps", "rounds", "median round", "largest", "all rounds"]
        print_table(names, (compare(*shape, latency) for shape in shapes))


if __name__ == "__main__":
    main()
