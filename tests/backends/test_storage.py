"""Where shards are kept, how they are added up and whether they were lost must not change one bit."""

import gc
import math
import os
from functools import reduce

import dask
import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hingeline import LinearSVM
from hingeline.backends.cpu.rows import ShardedWorkingSet
from hingeline.backends.dask import cache, hosts, shards, spill, store, sums
from hingeline.problem.sums import Peak
from tests.backends.helpers import assert_identical, partitioned
from tests.oracle import blobs
from tests.tuned import tuned

CUTS = (0, 2000, 2000, 5000)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_sums_are_exact_in_any_order(seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(12, 3)) * 10.0 ** random.integers(-4, 5, size=(12, 3))
    values[0, 0] = np.inf
    terms = [sums.term((values[n], Peak(values[n]), [n], 1), n) for n in random.permutation(12)]
    total, peak, joined, count = sums.finished(reduce(sums.plus, terms, None))
    assert total.tolist() == list(map(math.fsum, values.T))
    assert (peak.values.tolist(), joined, count) == (values.max(axis=0).tolist(), list(range(12)), 12)


def test_a_spilled_object_keeps_changes_and_leaves_no_file(tmp_path):
    large = np.arange(10_000.0)
    spilled = spill.Spilled({"kept": large, "same": large, "replaced": large + 1}, tmp_path)
    with spilled.opened() as value:
        value["kept"][5] = -1
        value.update(replaced=value["replaced"] * 2, tail=value["kept"][5:], small=np.ones(3))
    with spilled.opened() as value:
        assert value["same"][5] == value["tail"][0] == -1
        assert value["replaced"][-1] == 20_000
        assert len(list(tmp_path.iterdir())) == 2
    del spilled, value
    assert not list(tmp_path.iterdir())


@pytest.fixture
def as_on_windows(monkeypatch):
    """A mapped file cannot be deleted."""
    remove = os.remove

    def remove_unless_mapped(path):
        if path in {region.path for region in psutil.Process().memory_maps()}:
            raise PermissionError(path)
        remove(path)

    monkeypatch.setattr(os, "remove", remove_unless_mapped)


@pytest.mark.skipif(not hasattr(psutil.Process, "memory_maps"), reason="macOS does not list mapped files")
@pytest.mark.usefixtures("as_on_windows")
def test_a_scratch_file_outlives_its_last_mapping_and_no_more(tmp_path):
    spilled = spill.Spilled([np.arange(10_000.0), np.ones(10_000)], tmp_path)
    with spilled.opened() as value:
        tail = value.pop(0)[5:]
    del value
    spilled.discard()
    assert (tail[0], len(list(tmp_path.iterdir()))) == (5, 1)
    del tail
    assert not list(tmp_path.iterdir())


def test_a_failed_fit_leaves_no_scratch_file_while_its_traceback_lives(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MEMORY_SHARE", 0)
    X, y = blobs(1, 8000)
    X[-1, 0] = np.nan
    with dask.config.set(temporary_directory=str(tmp_path)), pytest.raises(ValueError, match="NaN") as caught:
        LinearSVM().fit(partitioned(X, CUTS), y)
    assert caught.tb
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("n_classes", "density", "options"),
    [
        (2, 1, {"standardize": True}),
        (2, 0.6, {"penalty": "l1", "loss": "squared_hinge"}),
        (3, 1, {"multi_class": "ovr"}),
        (3, 0.6, {}),
        (3, 1, {"multi_class": "crammer_singer"}),
    ],
)
@pytest.mark.parametrize("room", [0, 400_000, 1e9])
def test_a_fit_on_disk_is_the_fit_in_memory(n_classes, density, options, room, tmp_path, monkeypatch):
    X, y = blobs(1, 8000, n_classes=n_classes, density=density)
    X, y = partitioned(X, CUTS), partitioned(y, CUTS)
    expected = LinearSVM(**options).fit(X, y)
    take, seen = cache.WorkingSetCache.taken_from, []

    def taken_from(whole, _):
        seen.append((take(whole, room / 3), len(list(tmp_path.iterdir()))))
        return seen[-1][0]

    monkeypatch.setattr(store, "MEMORY_SHARE", 0)
    monkeypatch.setattr(cache.WorkingSetCache, "taken_from", taken_from)
    with dask.config.set(temporary_directory=str(tmp_path)):
        model = LinearSVM(**options).fit(X, y)
    assert_identical(model, expected)
    assert np.array_equal(*dask.compute(model.dual_coef_, expected.dual_coef_))
    assert all(files for _, files in seen)
    assert room == 400_000 or any(taken and len(taken.rows) for taken, _ in seen) == bool(room)
    gc.collect()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("local", [True, False])
def test_conjugate_gradients_on_disk_even_with_a_step_that_needs_the_whole_shard(local, monkeypatch):
    X, y = blobs(1, 1000, 10, n_classes=3, spread=2)
    X, y = partitioned(X, (0, 400)), partitioned(y, (0, 400))
    factored = LinearSVM().fit(X, y)
    expected = tuned({"cholesky": False}).fit(X, y)
    assert not np.array_equal(expected.coef_, factored.coef_)
    monkeypatch.setattr(store, "MEMORY_SHARE", 0)
    monkeypatch.setitem(vars(vars(ShardedWorkingSet)["hessian_product"]), "local", local)
    take = cache.WorkingSetCache.taken_from
    monkeypatch.setattr(cache.WorkingSetCache, "taken_from", lambda whole, _: take(whole, np.inf))
    assert_identical(tuned({"cholesky": False}).fit(X, y), expected)


@pytest.fixture
def lose_in(monkeypatch):
    """Call it with the rounds in which all partitions are to vanish."""
    run, state = hosts.ThisProcess.run, {}

    def lossy(self, calls, holdings):
        state["round"] += 1
        return {} if state["round"] in state["losses"] else run(self, calls, holdings)

    monkeypatch.setattr(hosts.ThisProcess, "run", lossy)
    monkeypatch.setattr(shards, "_BATCH_BYTES", 2000)
    return lambda *losses: state.update(round=0, losses=losses) or state


def test_a_loss_at_any_point_even_within_a_recovery_changes_nothing(lose_in):
    X, y = blobs(2, 200, n_classes=3)
    state = lose_in()
    expected = LinearSVM(class_weight="balanced").fit(partitioned(X), y)
    last = state["round"] - 1
    for first in [1, 2, 3, *range(4, last, last // 4), last]:
        lose_in(first, first + 2)
        assert_identical(LinearSVM(class_weight="balanced").fit(partitioned(X), y), expected)


def test_endless_losses_end_the_fit(lose_in):
    X, y = blobs(2, 200)
    lose_in(*range(5, 1000))
    with pytest.raises(OSError, match="short of memory"):
        LinearSVM().fit(partitioned(X), y)


def test_a_partition_that_comes_back_changed_is_refused(lose_in):
    X, y = blobs(2, 200)
    state = lose_in(5)
    labels = partitioned(y).map_blocks(lambda block: block + 7 * (state["round"] > 0), dtype=int)
    with pytest.raises(ValueError, match="has changed since the fit began"):
        LinearSVM().fit(partitioned(X), labels)
