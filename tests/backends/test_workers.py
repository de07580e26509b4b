"""Fits on a real cluster of two processes."""

import os
import signal

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from hingeline import LinearSVM
from hingeline.backends.dask import hosts
from tests.backends.helpers import assert_identical, assert_same_optimum, partitioned
from tests.files import HEART, facts, refusal
from tests.oracle import blobs, optimum


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        yield client


def open_fits():
    return len(hosts._stores)


@pytest.mark.parametrize("density", [1, 0.6])
@pytest.mark.parametrize(("n_classes", "penalty"), [(2, "l2"), (3, "l2"), (2, "l1")])
def test_the_single_machine_optimum(client, n_classes, penalty, density):
    X, y = blobs(1, 200, n_classes=n_classes, density=density)
    model = assert_same_optimum(X, y, penalty=penalty)
    assert model.objective_ == pytest.approx(optimum(X, y, penalty=penalty), rel=1e-6)
    assert not any(client.run(open_fits).values())


def test_results_stay_on_the_workers(client):
    X, y = blobs(2, 200)
    model = assert_same_optimum(X, y)
    assert any(client.has_what().values())
    signed, support = model.dual_coef_, model.support_.compute()
    coef, labels = model.coef_, model.predict(partitioned(X))
    assert np.array_equal(labels.compute(), model.predict(X))
    del model
    assert signed.compute() @ X[support] == pytest.approx(coef, abs=1e-2)


def test_a_steps_error_is_not_taken_for_a_lost_worker(client):
    X, y = blobs(2, 200)
    X[150, 1] = np.inf
    with pytest.raises(ValueError, match="infinity"):
        LinearSVM().fit(partitioned(X), y)
    assert not any(client.run(open_fits).values())


def test_the_command_on_the_users_cluster(client, tmp_path, monkeypatch):
    """The shards differ in format, categories and words. The one LIBSVM file is divided between workers."""
    X, y = blobs(3, 300, n_classes=3)
    frame = pd.DataFrame(X).assign(
        y=y, town=np.arange(300) // 70, note=[f"word{n // 9} here" for n in range(300)]
    )
    (folder := tmp_path / "shards").mkdir()
    frame[:100].to_csv(folder / "a.csv", index=False)
    frame[:0].to_csv(folder / "b.csv", index=False)
    frame[100:].rename(columns=str).to_parquet(folder / "c.parquet")
    monkeypatch.chdir(tmp_path)  # the workers are elsewhere
    for data in ["shards", "--target", "y", "--text", "note", "--categorical", "town"], [HEART]:
        command = "train", *data, "-C", 1, "--loss", "hinge", "--tol", 1e-7, "-o", "model"
        expected, found = facts(*command, "--cv", 0), facts(*command, "--scheduler", client.scheduler.address)
        assert found["objective"] == pytest.approx(expected["objective"], rel=1e-7)
        assert (found["rows"], found["features"]) == (expected["rows"], expected["features"])
        assert facts("evaluate", "model", data[0])["accuracy"] == expected["training_accuracy"]


def test_a_shard_that_fails_on_a_worker_is_named(client, tmp_path):
    """An embedding's width is checked only when it is encoded."""
    for name, width in ("good", 3), ("odd", 2):
        rows = pd.DataFrame({"e": np.eye(4, width).tolist(), "y": list("abab")})
        rows.to_parquet(tmp_path / f"{name}.parquet")
    options = "--target", "y", "--scheduler", client.scheduler.address, "-o", tmp_path / "model"
    assert "odd.parquet, row 1" in refusal("train", tmp_path / "*.parquet", *options)
    assert not (tmp_path / "model").exists()


def test_a_killed_worker_costs_only_time(client, monkeypatch):
    X, y = blobs(4, 200, n_classes=3)
    expected = LinearSVM(standardize=True).fit(partitioned(X), y)
    support = expected.support_.compute()
    run, pids, rounds = hosts.Workers.run, client.run(os.getpid), []

    def kill_in_round_15(self, calls, holdings):
        rounds.append(holdings)
        if len(rounds) == 15:
            os.kill(pids[max(holdings, key=lambda address: len(holdings[address]))], signal.SIGKILL)
        return run(self, calls, holdings)

    monkeypatch.setattr(hosts.Workers, "run", kill_in_round_15)
    model = LinearSVM(standardize=True).fit(partitioned(X), y)
    assert rounds[0].keys() - rounds[-1].keys()
    assert_identical(model, expected)
    assert np.array_equal(model.support_.compute(), support)
