"""Clusters that come and go, differ from the client, or share a machine with other users."""

import sys
import time
from contextlib import contextmanager

import dask
import pytest
from distributed import Client, LocalCluster, Security
from distributed.comm import connect

from hingeline import LinearSVM
from hingeline.backends.dask import hosts
from hingeline.backends.dask.starting import local_client
from tests.backends.helpers import assert_identical, partitioned
from tests.oracle import blobs

X, y = blobs(1, 200)


@contextmanager
def cluster_of(n_workers, processes=False):
    options = {
        "threads_per_worker": 1,
        "processes": processes,
        "dashboard_address": None,
        "host": "127.0.0.1",
        "protocol": "tcp://",
    }
    # A client that is closed early leaves itself as the default scheduler.
    with (
        dask.config.set(scheduler=None),
        LocalCluster(n_workers=n_workers, **options) as cluster,
        Client(cluster) as client,
    ):
        yield cluster, client


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


@pytest.fixture
def in_round_5(monkeypatch):
    """Call it with what should happen then. Returns the list of loads."""
    run, load, rounds, loads, actions = hosts.Workers.run, hosts.Workers.load, [], [], []

    def counted(self, *arguments):
        rounds.append(None)
        if len(rounds) == 5:
            actions[0](self)
        return run(self, *arguments)

    monkeypatch.setattr(hosts.Workers, "run", counted)
    monkeypatch.setattr(hosts.Workers, "load", lambda self, parts: loads.append(parts) or load(self, parts))
    return lambda action: actions.append(action) or loads


def test_an_adaptive_cluster_keeps_the_workers_until_the_fit_ends(in_round_5):
    expected = LinearSVM().fit(partitioned(X), y)
    loads = in_round_5(lambda _: time.sleep(1))
    with cluster_of(0) as (cluster, _):
        cluster.adapt(minimum=0, maximum=2, interval="50ms", wait_count=4)
        assert_identical(LinearSVM().fit(partitioned(X), y), expected)
        assert len(loads) == 1
        assert eventually(lambda: not cluster.scheduler.workers)


def test_an_idle_timeout_does_not_end_a_fit(in_round_5):
    with cluster_of(2) as (cluster, _):
        idle = []

        async def idle_since():
            cluster.scheduler.check_idle()
            return cluster.scheduler.check_idle()

        in_round_5(lambda _: idle.append(time.sleep(0.3) or cluster.sync(idle_since)))
        assert LinearSVM().fit(partitioned(X), y).converged_
        assert idle == [None]
        assert eventually(lambda: cluster.sync(idle_since))


def test_workers_drop_the_rows_of_a_client_that_has_gone(in_round_5):
    def vanish(workers):
        assert eventually(lambda: any(worker.long_running for worker in cluster.scheduler.workers.values()))
        assert hosts._stores
        client.close()
        raise KeyboardInterrupt

    with cluster_of(1) as (cluster, client):
        in_round_5(vanish)
        with pytest.raises(KeyboardInterrupt):
            LinearSVM().fit(partitioned(X), y)
        assert eventually(lambda: not hosts._stores)


def test_workers_on_another_version_are_named():
    with cluster_of(1, processes=True) as (_, client):
        client.run(lambda: setattr(hosts, "VERSION", "0.0.1"))
        with pytest.raises(ValueError, match=r"the worker at tcp://\S+ has 0\.0\.1\. Install the same"):
            LinearSVM().fit(partitioned(X), y)
        client.run(lambda: sys.modules.update({"hingeline.backends.dask.hosts": None}))
        with pytest.raises(ValueError, match="has another version, or none"):
            LinearSVM().fit(partitioned(X), y)


def test_only_the_command_can_talk_to_its_own_cluster():
    with local_client(8 * 10**9, 1) as client:
        ((worker, details),) = client.scheduler_info()["workers"].items()
        for address in client.scheduler.address, worker, details["nanny"]:
            assert client.sync(answers, address, client.security)
            assert not client.sync(answers, address, Security.temporary())
            assert not client.sync(answers, address.replace("tls:", "tcp:"), Security())


async def answers(address, security):
    try:
        comm = await connect(address, timeout=1, **security.get_connection_args("client"))
    except OSError:
        return False
    await comm.close()
    return True
