"""Where partitions are kept and steps run: on a Dask cluster's workers, or in this process."""

import asyncio
import hashlib
import pkgutil
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import dask
import distributed
from distributed.system import MEMORY_LIMIT

import hingeline
from hingeline.backends.cpu.shard import Shard
from hingeline.backends.dask.store import Store
from hingeline.threads import Team, team

SHORT_OF_MEMORY = "They may be short of memory: give them more, or use smaller partitions."

# Steps travel by name, so both ends need the same code, even between two releases.
_SOURCE = b"".join(sorted(path.read_bytes() for path in Path(hingeline.__file__).parent.rglob("*.py")))
VERSION = f"{hingeline.__version__} (build {hashlib.sha256(_SOURCE).hexdigest()[:7]})"
del _SOURCE

Holdings = Mapping[str, Sequence[int]]  # the numbers of the partitions at each address


class Partition(NamedTuple):
    """How to make some rows, again and again. The arguments may be Dask's delayed values."""

    read: Callable[..., Iterable[Any]]
    arguments: tuple[Any, ...]


class Hosts(Protocol):
    def load(self, partitions: Mapping[int, Partition]) -> dict[int, str]:
        """Have the partitions read and kept. Returns the address of each."""

    def run(self, calls: Sequence[bytes], holdings: Holdings) -> dict[str, Any]:
        """The sum at each address that answered. See ``Store.run``."""

    def results(self, call: bytes, owners: Mapping[int, str]) -> list[Any]:
        """A step's sum over each partition, as arguments for ``dask.delayed`` that outlast ``close``."""

    def close(self) -> None: ...


def shared(value: Any) -> Any:
    """A value as one item of a graph, so that it travels once to each worker."""
    return dask.delayed(value, traverse=False, name=f"hingeline-shared-{uuid.uuid4().hex}")


def available_hosts(threads: Team) -> Hosts:
    """The current client's workers, unless there is none or Dask is configured to use another scheduler."""
    client = getattr(dask.base.get_scheduler(), "__self__", None)
    return Workers(client) if isinstance(client, distributed.Client) else ThisProcess(threads)


class ThisProcess:
    def __init__(self, threads: Team) -> None:
        folder = dask.config.get("temporary-directory", None) or tempfile.gettempdir()
        self._threads, self._store = threads, Store(MEMORY_LIMIT, folder)

    def load(self, partitions: Mapping[int, Partition]) -> dict[int, str]:
        def keep(number: int, read: Callable[..., Iterable[Shard]], *arguments: Any) -> None:
            self._store.keep(number, read(*arguments))

        tasks = [dask.delayed(keep)(n, read, *arguments) for n, (read, arguments) in partitions.items()]
        with ThreadPoolExecutor(self._threads.size) as pool:  # Dask's own pool would outlive the fit
            dask.compute(*tasks, scheduler=pool)
        return dict.fromkeys(partitions, "here")

    def run(self, calls: Sequence[bytes], holdings: Holdings) -> dict[str, Any]:
        return {"here": self._store.run(calls, holdings["here"], self._threads)}

    def results(self, call: bytes, owners: Mapping[int, str]) -> list[Any]:
        return [self._store.run([call], [number], self._threads) for number in owners]

    def close(self) -> None:
        self._store.close()


class Workers:
    """Loading is done by tasks, which Dask places near their data. Steps bypass its task queue."""

    def __init__(self, client: distributed.Client) -> None:
        self._client, self._fit = client, uuid.uuid4().hex
        self._holds: list[distributed.Future] = []

    def load(self, partitions: Mapping[int, Partition]) -> dict[int, str]:
        self._check_versions()
        keep = dask.delayed(_keep, name="hingeline-load")
        futures = self._client.compute(
            [keep(self._fit, n, read, *arguments) for n, (read, arguments) in partitions.items()]
        )
        try:
            held = set()
            for _, address in distributed.as_completed(futures, with_results=True, loop=self._client.loop):
                if address not in held:
                    held.add(address)
                    hold = self._client.submit(_hold, self._fit, workers=address, pure=False, priority=1)
                    self._holds.append(hold)
            return dict(zip(partitions, self._client.gather(futures), strict=True))
        except distributed.KilledWorker:
            raise OSError(f"Reading one partition killed several workers. {SHORT_OF_MEMORY}") from None
        finally:
            for future in futures:  # a traceback would hold them, and keep the other tasks going
                future.release()
            self._check_versions()  # of those that an adaptive cluster has just started

    def _check_versions(self) -> None:
        found = self._client.run(pkgutil.resolve_name, f"{__name__}:VERSION", on_error="return")
        for address, version in found.items():
            if isinstance(version, str | ImportError | AttributeError) and version != VERSION:
                theirs = version if isinstance(version, str) else "another version, or none"
                raise ValueError(
                    f"This process has Hingeline {VERSION}, but the worker at {address} has {theirs}. "
                    "Install the same version on every machine, and restart the workers."
                )

    def run(self, calls: Sequence[bytes], holdings: Holdings) -> dict[str, Any]:
        # Asking every living worker, not the owners by name, spares waiting for a dead one.
        answers = self._client.run(_run, self._fit, calls, holdings, on_error="return")
        answered = {address: answer for address, answer in answers.items() if isinstance(answer, _Answer)}
        for answer in answered.values():
            if answer.error is not None:
                raise answer.error
        return {address: answered[address].total for address in holdings if address in answered}

    def results(self, call: bytes, owners: Mapping[int, str]) -> list[Any]:
        futures = [
            self._client.submit(_result, self._fit, call, n, owner, workers=owner, allow_other_workers=True)
            for n, owner in owners.items()
        ]
        distributed.wait(futures)
        return futures

    def close(self) -> None:
        if self._client.status == "running":
            with suppress(OSError):
                self._client.run(_close, self._fit, on_error="ignore")
        for hold in self._holds:
            hold.release()


# The rest runs on the workers. Several may share a process, so an address is part of each key.

_stores: dict[tuple[str, str], Store] = {}
_ended: set[str] = set()  # a loading task can start after its fit was interrupted
_lock = threading.Lock()


class _Answer(NamedTuple):
    total: Any
    error: Exception | None = None  # a step's own, as opposed to a failure to reach the worker


def _keep(fit: str, number: int, read: Callable[..., Iterable[Shard]], *arguments: Any) -> str:
    worker = distributed.get_worker()
    with _lock:
        if fit in _ended:
            return str(worker.address)
        if (key := (fit, worker.address)) not in _stores:
            _stores[key] = Store(worker.memory_manager.memory_limit or MEMORY_LIMIT, worker.local_directory)
        store = _stores[key]
    store.keep(number, read(*arguments))
    return str(worker.address)


def _hold(fit: str) -> None:
    """Run while the worker has the fit's shards, so that Dask takes neither it nor the cluster for idle."""
    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    distributed.secede()  # frees the thread's slot
    while (fit, worker.address) in _stores:
        is_closing = worker.status.name in ("closing", "closed")
        if is_closing or task.state == "cancelled":  # as when the client dies
            _close(fit, worker)
        time.sleep(0.1)


async def _run(fit: str, calls: Sequence[bytes], holdings: Holdings, dask_worker: Any) -> _Answer | None:
    address = dask_worker.address
    if address not in holdings or (fit, address) not in _stores:  # it may have restarted at its old address
        return None

    def answer() -> _Answer:
        try:
            with team(dask_worker.state.nthreads) as threads:
                return _Answer(_stores[fit, address].run(calls, holdings[address], threads))
        except Exception as error:
            return _Answer(None, error)

    return await asyncio.to_thread(answer)


def _result(fit: str, call: bytes, number: int, owner: str) -> Any:
    if (fit, owner) in _stores:
        with team(1) as threads:
            return _stores[fit, owner].run([call], [number], threads)
    if fit not in _ended:  # an idle worker has stolen this task
        answers = distributed.get_client().run(_run, fit, [call], {owner: [number]})
        if (answer := answers.get(owner)) is not None and answer.error is None:
            return answer.total
    raise RuntimeError("The worker that held these multipliers is gone. Fit again to get them.")


def _close(fit: str, dask_worker: Any) -> None:
    with _lock:
        _ended.add(fit)
        store = _stores.pop((fit, dask_worker.address), None)
    if store is not None:
        store.close()
