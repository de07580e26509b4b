"""The cluster that the command trains on: the user's, or its own within a limit on memory."""

import logging
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from multiprocessing import resource_tracker
from typing import Any

import dask
import joblib
import psutil
from dask.utils import format_bytes, parse_bytes
from distributed import Client, Nanny, Scheduler, Security, SpecCluster, Worker

SMALLEST_LIMIT = 1_200_000_000  # two processes' libraries take half of it
_WORKER_BYTES = 900_000_000  # a share below this goes mostly on libraries, so fewer workers do better
_THREAD_BYTES = 450_000_000  # likewise: each thread reads a batch and builds a shard of its own
_OWN_GROWTH = 150_000_000  # what this process may yet need, for the scheduler and the solver
_PATIENCE = 10  # seconds to wait for the user's scheduler, and then for a worker

_SETTINGS = {
    "distributed.scheduler.worker-ttl": None,  # a worker that compiles or waits for the disk is not dead
    "distributed.worker.profile.enabled": False,
    # The rows are not Dask's to spill, so a paused worker would never resume.
    "distributed.worker.memory.pause": False,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.target": False,
    # Dask's value makes glibc fetch every large array from the system anew.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@dataclass
class Cluster:
    """The user's cluster, or the memory within which to start one."""

    memory_limit: int
    scheduler: str | None

    @classmethod
    def of(cls, memory_limit: str | None, scheduler: str | None) -> "Cluster":
        if memory_limit is None:
            return cls(0, scheduler)
        if scheduler is not None:
            raise ValueError("Pass --memory-limit or --scheduler, not both: a cluster has its own limits.")
        try:
            size = parse_bytes(memory_limit)
        except (ValueError, OverflowError):
            size = 0
        if size < SMALLEST_LIMIT:
            raise ValueError(
                f"--memory-limit takes a size of at least {SMALLEST_LIMIT / 1e9:g}GB, not {memory_limit!r}."
            )
        return cls(size, None)

    def client(self, n_jobs: int | None) -> AbstractContextManager[Any]:
        if self.scheduler is None:
            return local_client(self.memory_limit, n_jobs)
        return connected_client(self.scheduler)


class _WithoutHttp:
    """Dask serves HTTP even when told to have no dashboard."""

    def start_http_server(self, *arguments: Any, **options: Any) -> None:
        pass


class _Scheduler(_WithoutHttp, Scheduler):
    pass


class _Worker(_WithoutHttp, Worker):
    pass


@contextmanager
def local_client(memory_limit: int, n_jobs: int | None) -> Iterator[Client]:
    """Workers that, with this process, stay within the limit. They end with the block.

    A Dask port runs any code that it is sent, so they demand a key that is made for this block alone.
    """
    spare = memory_limit - psutil.Process().memory_info().rss - _OWN_GROWTH
    if spare < _THREAD_BYTES:
        needed = format_bytes(int(memory_limit - spare + _THREAD_BYTES))
        raise ValueError(f"This data needs a memory limit of at least {needed}.")
    threads = joblib.effective_n_jobs(n_jobs or -1)
    n_workers = max(1, min(threads, spare // _WORKER_BYTES))
    with (
        tempfile.TemporaryDirectory(prefix="hingeline-", dir=_scratch_folder()) as folder,
        dask.config.set({**_SETTINGS, "temporary-directory": folder}),
    ):
        security = Security.temporary()
        private = {"host": "127.0.0.1", "protocol": "tls://", "security": security}
        scheduler = {**private, "port": 0, "dashboard": False}
        worker = {
            **private,
            "worker_class": _Worker,
            "nthreads": min(threads // n_workers, spare // n_workers // _THREAD_BYTES),
            "memory_limit": spare // n_workers,
            "silence_logs": logging.CRITICAL,
        }
        nannies = {n: {"cls": Nanny, "options": worker} for n in range(n_workers)}
        head = {"cls": _Scheduler, "options": scheduler}
        with ExitStack() as stack:
            with _unheard_ctrl_c():
                cluster = SpecCluster(nannies, head, security=security, silence_logs=logging.CRITICAL)
                stack.enter_context(cluster)
            yield stack.enter_context(Client(cluster))


@contextmanager
def connected_client(address: str) -> Iterator[Client]:
    """A client of the user's cluster, which goes on running afterwards."""
    try:
        client = Client(address, timeout=_PATIENCE)
    except (OSError, ValueError) as error:
        raise ValueError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise ValueError(f"The cluster at {address} has no workers.") from None
        yield client


@contextmanager
def _unheard_ctrl_c() -> Iterator[None]:
    """A terminal interrupts workers too. Those started in this block ignore it, and are closed in order."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # starting it would unblock the signal
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _scratch_folder() -> str | None:
    """On many systems /tmp is itself memory, and /var/tmp is the place for large files."""
    chosen = dask.config.get("temporary-directory", None) or os.environ.get("TMPDIR")
    return chosen or ("/var/tmp" if os.access("/var/tmp", os.W_OK) else None)
