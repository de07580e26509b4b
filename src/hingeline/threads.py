"""A fit's threads. Kernels release the GIL, and BLAS runs on one thread inside each, so no pool competes."""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

# Waking a thread costs about as much as this many multiplications on rows of X.
PARALLEL_WORK = 400_000


class Team:
    def __init__(self, size: int, pool: ThreadPoolExecutor) -> None:
        self.size, self._pool = size, pool
        self.stopping = False  # set when the team's block is left, as by Ctrl-C; long tasks should look

    def map(
        self, function: Callable[[Any], Result], items: Sequence[Any], work: float = float("inf")
    ) -> list[Result]:
        """Results in the order of ``items``, of which there should be about one per thread."""
        if self.size == 1 or work < PARALLEL_WORK:
            return [function(item) for item in items]
        others = [self._pool.submit(function, item) for item in items[1:]]
        return [*map(function, items[:1]), *(other.result() for other in others)]

    def each(self, function: Callable[[Any], None], items: Iterable[Any], work: float = float("inf")) -> None:
        """Call ``function`` on many items of uneven cost, each thread taking the next when it is free."""
        waiting = iter(list(items))

        def take_turns(_: int) -> None:
            for item in waiting:
                if self.stopping:
                    return
                function(item)

        self.map(take_turns, range(self.size), work)


@contextmanager
def team(n_jobs: int | None) -> Iterator[Team]:
    """Threads that end with the block. ``None`` means as many as BLAS may use; -1 means every core."""
    with _BLAS.single_threaded() as allowed:
        if n_jobs is None:
            size = min(allowed, _cores())
        else:
            size = n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)
        pool = ThreadPoolExecutor(max(1, size - 1), thread_name_prefix="hingeline")
        threads = Team(size, pool)
        try:
            yield threads
        finally:
            threads.stopping = True
            pool.shutdown(cancel_futures=True)


class _BlasLimit:
    """BLAS's thread count belongs to the process: the first fit to start lowers it, the last restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._original: list[int] = []

    @contextmanager
    def single_threaded(self) -> Iterator[int]:
        with self._lock:
            if self._users == 0:
                self._original = [library.num_threads for library in _blas_libraries()]
                self._set([1] * len(self._original))
            self._users += 1
        try:
            # A limit holds for every BLAS, whereas some packages bring one that only ever has one thread.
            yield max(self._original, default=_cores())
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._set(self._original)

    def renew_lock(self) -> None:
        self._lock = threading.Lock()

    @staticmethod
    def _set(counts: list[int]) -> None:
        for library, count in zip(_blas_libraries(), counts, strict=True):
            library.set_num_threads(count)


@functools.cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@functools.cache
def _cores() -> int:
    return joblib.cpu_count()


_BLAS = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_BLAS.renew_lock)  # another thread may have held it at the fork
