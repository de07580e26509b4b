from types import SimpleNamespace

from threadpoolctl import threadpool_limits

from hingeline import threads


def test_another_packages_single_threaded_blas_is_no_limit(monkeypatch):
    libraries = [SimpleNamespace(num_threads=count, set_num_threads=lambda _: None) for count in (4, 1)]
    monkeypatch.setattr(threads, "_blas_libraries", lambda: libraries)
    monkeypatch.setattr(threads, "_cores", lambda: 4)
    with threads.team(None) as team:
        assert team.size == 4


def test_a_threadpoolctl_limit_holds():
    with threadpool_limits(1), threads.team(None) as team:
        assert team.size == 1
