"""A fit's threads. Kernels release the GIL, and BLAS runs on one thread inside each, so no pool competes."""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from math import inf
from typing import Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

# Waking a thread costs about as much as this many multiplications on rows of X.
PARALLEL_WORK = 400_000


class Team:
    def __init__(self, size: int) -> None:
        self.size = size
        self.stopping = False  # set when the team's block is left, as by Ctrl-C; long tasks should look

    @functools.cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.size - 1, "hingeline", initializer=_THREAD_BLAS.lower)

    def stop(self) -> None:
        self.stopping = True
        if "_pool" in vars(self):
            self._pool.shutdown(cancel_futures=True)

    def map(self, function: Callable[[Any], Result], items: Sequence[Any], work: float = inf) -> list[Result]:
        """Results in the order of ``items``, of which there should be about one per thread."""
        if self.size == 1 or work < PARALLEL_WORK:
            return [function(item) for item in items]
        others = [self._pool.submit(function, item) for item in items[1:]]
        return [*map(function, items[:1]), *(other.result() for other in others)]

    def each(self, function: Callable[[Any], Any], items: Iterable[Any], work: float = inf) -> list[Any]:
        """As ``map``, for many items of uneven cost: each thread takes the next when it is free."""
        results = list(items)
        waiting = iter(range(len(results)))

        def take_turns(_: int) -> None:
            for index in waiting:
                if self.stopping:
                    return
                results[index] = function(results[index])

        self.map(take_turns, range(self.size), work)
        return results


@contextmanager
def team(n_jobs: int | None) -> Iterator[Team]:
    """Threads that end with the block. ``None`` means as many as BLAS may use; -1 means every core."""
    with _PROCESS_BLAS.single_threaded() as shared, _THREAD_BLAS.single_threaded() as own:
        # A limit holds for every BLAS, whereas some packages bring one that only ever has one thread.
        allowed = max(shared + own, default=0) or _environment_limit()
        if n_jobs is None:
            size = min(allowed, _cores())
        else:
            size = n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)
        threads = Team(size)
        try:
            yield threads
        finally:
            threads.stop()


class _BlasLimit:
    """The thread counts that belong to the process: the first fit to start lowers them, the last restores."""

    per_thread = False

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._original: list[int] = []

    @contextmanager
    def single_threaded(self) -> Iterator[list[int]]:
        """Yields the counts from before."""
        with self._lock:
            if self._users == 0:
                self._original = [library.num_threads for library in self._libraries()]
                self.lower()
            self._users += 1
        try:
            yield self._original
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    for library, count in zip(self._libraries(), self._original, strict=True):
                        if library.num_threads == 1:  # any other count was set by the user meanwhile
                            _set_threads(library, count)

    def lower(self) -> None:
        for library in self._libraries():
            _set_threads(library, 1)

    def renew_lock(self) -> None:
        self._lock = threading.Lock()

    def _libraries(self) -> list[Any]:
        return [library for library in _blas_libraries() if _is_per_thread(library) == self.per_thread]


class _ThreadBlasLimit(_BlasLimit, threading.local):
    """The thread counts that each thread has for itself."""

    per_thread = True


def _is_per_thread(library: Any) -> bool:
    layer = getattr(library, "threading_layer", None)
    return bool(library.internal_api == "mkl" or (library.internal_api, layer) == ("openblas", "openmp"))


def _set_threads(library: Any, count: int) -> None:
    # threadpoolctl's set_num_threads gives OpenBLAS to the first thread that calls it and ignores all others,
    # but one thread's fit may have to restore what another's lowered.
    getattr(library, "_real_set_num_threads", library.set_num_threads)(count)


def _environment_limit() -> int:
    """For a BLAS that threadpoolctl cannot see, such as Accelerate. joblib sets both in its workers."""
    texts = (os.environ.get(name, "").split(",")[0] for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"))
    return min((int(text) for text in texts if text.isdecimal() and int(text)), default=_cores())


@functools.cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@functools.cache
def _cores() -> int:
    return joblib.cpu_count()


_PROCESS_BLAS, _THREAD_BLAS = _BlasLimit(), _ThreadBlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_PROCESS_BLAS.renew_lock)  # another thread may have held it
