"""The command's own cluster."""

import os
import signal
import subprocess
import sys

import dask
import numpy as np
import psutil
import pytest

from hingeline.cli import out_of_core
from hingeline.tables.training import scan
from tests.files import HEART, facts, refusal, written

ENDLESS = """
import hingeline.cli, hingeline.backends.dask.hosts as hosts

def run_forever(self, *arguments, run=hosts.Workers.run):
    run(self, [], {})
    print("fitting", flush=True)
    while True:
        run(self, [], {})

hosts.Workers.run = run_forever
hingeline.cli.main()
"""


def test_shards_share_one_index_base(tmp_path):
    lines = HEART.read_text().splitlines(keepends=True)
    written(tmp_path / "a.svm", "".join(lines[:100]))
    written(tmp_path / "b.svm", "".join(lines[100:]) + "+1 0:1 20:1\n")
    command = "train", tmp_path / "*.svm", "-C", 1, "--loss", "hinge", "--tol", 1e-7, "-o", tmp_path / "model"
    expected, found = facts(*command, "--cv", 0), facts(*command, "--memory-limit", "8 GB", "--n-jobs", 1)
    assert found["features"] == expected["features"] == 21
    assert found["objective"] == pytest.approx(expected["objective"], rel=1e-7)


@pytest.mark.parametrize("n_workers", [1, 2, 7])
def test_every_row_reaches_one_shard_in_order(n_workers, tmp_path, monkeypatch):
    monkeypatch.setattr(out_of_core, "_SHARD_BYTES", 3000)
    paths = [HEART, written(tmp_path / "one.svm", "-1 2:5\n")]
    training = scan(paths)
    partitions = dask.compute(*out_of_core._partitions(training, n_workers))
    shards = [shard for read, arguments in partitions for shard in read(*arguments)]
    X, y, _ = training.whole()
    assert len(shards) > len(partitions) > n_workers
    assert np.array_equal(np.concatenate([shard.X.data for shard in shards]), X.data)
    assert np.array_equal(np.concatenate([shard.classes[shard.labels] for shard in shards]), y)
    written(paths[1], "-1 2:5\n+1 1:1\n")
    with pytest.raises(ValueError, match=r"one\.svm has changed"):
        list(partitions[-1].read(*partitions[-1].arguments))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--memory-limit", "lots"], "a size of at least"),
        (["--memory-limit", "3"], "a size of at least"),
        (["--memory-limit", ""], "a size of at least"),
        (["--memory-limit", "3GB", "--scheduler", "x"], "not both"),
        (["--memory-limit", "3GB", "--cv", "3"], "in memory only"),
        (["--memory-limit", "3GB", "--probability"], "in memory only"),
        (["--scheduler", "nonsense://"], "No Dask scheduler answers"),
    ],
)
def test_refusals(options, message, tmp_path):
    assert message in refusal("train", HEART, *options, "-o", tmp_path / "model")


def test_a_bad_shard_is_named(tmp_path):
    bad = written(tmp_path / "bad.svm", "+1 1:1\n-1 1:x\n")
    assert "bad.svm, line 2" in refusal(
        "train", HEART, bad, "--memory-limit", "3GB", "-o", tmp_path / "model"
    )


def test_only_loopback_is_open_and_ctrl_c_leaves_nothing(tmp_path):
    options = "--memory-limit", "2GB", "--n-jobs", "1", "-o", tmp_path / "model"
    with psutil.Popen(
        [sys.executable, "-c", ENDLESS, "train", HEART, *options],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as command:
        assert command.stdout.readline() == "fitting\n"
        family = [command, *command.children(recursive=True)]
        ports = [port for process in family for port in process.net_connections() if port.status == "LISTEN"]
        os.killpg(command.pid, signal.SIGINT)  # as a terminal does
        errors = command.communicate(timeout=120)[1]
    assert [port.laddr.ip for port in ports] == ["127.0.0.1"] * 3  # the scheduler, a nanny and its worker
    assert command.returncode == 130
    assert "Traceback" not in errors
    assert all(process.status() == "zombie" for process in psutil.wait_procs(family, timeout=5)[1])
    assert not list(tmp_path.iterdir())
