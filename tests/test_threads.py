import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from threadpoolctl import threadpool_limits

from hingeline import threads


class Mkl(threading.local):
    internal_api, num_threads = "mkl", 4

    def set_num_threads(self, count):
        self.num_threads = count


class OpenMpBlas(Mkl):
    internal_api, threading_layer = "openblas", "openmp"


@pytest.fixture
def pretend(monkeypatch):
    monkeypatch.setattr(threads, "_cores", lambda: 4)
    return lambda *libraries: monkeypatch.setattr(threads, "_blas_libraries", lambda: libraries)


@pytest.fixture
def callers():
    """Two threads that stay alive. Each runs what it is given, and waits for the result."""
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        yield [lambda *call, pool=pool: pool.submit(*call).result() for pool in (first, second)]


def counts():
    return [library.num_threads for library in threads._blas_libraries()]


def overlap(callers):
    """Two fits, of which the first to start is the first to end. Returns the teams' sizes."""
    fits = [ExitStack(), ExitStack()]
    sizes = [
        call(fit.enter_context, threads.team(None)).size for call, fit in zip(callers, fits, strict=True)
    ]
    for call, fit in zip(callers, fits, strict=True):
        assert set(call(counts)) == {1}
        call(fit.close)
    return sizes


def test_another_packages_single_threaded_blas_is_no_limit(pretend):
    blis = {"internal_api": "blis", "set_num_threads": lambda _: None}
    pretend(*(SimpleNamespace(num_threads=count, **blis) for count in (4, 1)))
    with threads.team(None) as team:
        assert team.size == 4


def test_a_threadpoolctl_limit_holds():
    with threadpool_limits(1), threads.team(None) as team:
        assert team.size == 1


def test_overlapping_fits_leave_the_limits_as_they_were_and_free_to_set(callers):
    def counts_under_a_limit():
        with threadpool_limits(3):
            return counts()

    before, limited = counts(), counts_under_a_limit()
    overlap(callers)
    assert counts() == before
    assert [counts_under_a_limit(), *(call(counts_under_a_limit) for call in callers)] == [limited] * 3
    with threadpool_limits(3):  # now this thread owns OpenBLAS
        overlap(callers)
        assert counts() == limited


@pytest.mark.parametrize("library", [Mkl, OpenMpBlas])
def test_a_limit_for_each_thread_is_kept_for_each(pretend, callers, library):
    pretend(blas := library())
    callers[1](blas.set_num_threads, 2)
    assert overlap(callers) == [4, 2]
    assert [call(counts) for call in callers] == [[4], [2]]
    with threads.team(None) as team:
        assert team.map(lambda _: blas.num_threads, range(4)) == [1] * 4


@pytest.mark.parametrize("name", ["OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"])
@pytest.mark.parametrize(("value", "size"), [("1", 1), ("2,1", 2), ("64", 4), ("0", 4), ("", 4)])
def test_an_unseen_blas_follows_the_environment(pretend, monkeypatch, name, value, size):
    pretend()
    monkeypatch.setattr(threads.os, "environ", {name: value})
    with threads.team(None) as team:
        assert team.size == size
