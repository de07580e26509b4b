"""Independent jobs on the workers of a Dask cluster, each of which holds all of X."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import dask
import distributed


def current_client() -> distributed.Client | None:
    """The client that Dask would compute with. A task has none: its cluster is already at work."""
    if distributed.worker.thread_state.__dict__.get("key") is not None:
        return None
    client = getattr(dask.base.get_scheduler(), "__self__", None)
    return client if isinstance(client, distributed.Client) and client.nthreads() else None


def spread(
    client: distributed.Client, function: Callable[..., Any], shared: tuple[Any, ...], jobs: Iterator[Any]
) -> Iterator[Any]:
    """``function(*shared, job)`` for each job, as they finish. A job is drawn only when a thread is free."""
    copies = client.scatter(list(shared), broadcast=True, hash=False)
    running = distributed.as_completed(loop=client.loop)

    def submit(count: int) -> None:
        running.update([client.submit(function, *copies, job, pure=False) for job in islice(jobs, count)])

    try:
        submit(sum(client.nthreads().values()))
        for finished in running:
            submit(1)
            yield finished.result()
    finally:
        client.cancel(copies)  # and with them the jobs that are left
