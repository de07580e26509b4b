"""``Shards`` over partitions that live elsewhere, and that may be lost.

Steps are deterministic and their arguments small. So every call is journalled, and a lost partition is read
again and taken through the journal. The solver never learns of it.
"""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, Self

from hingeline.backends.cpu.shard import Step
from hingeline.backends.dask import sums
from hingeline.backends.dask.hosts import SHORT_OF_MEMORY, Hosts, Partition

_BATCH_BYTES = 1 << 24  # of the journal: kept in memory, and sent in one round of a replay
_RECOVERIES = 4  # in one round


class ClusterShards:
    def __init__(self, partitions: Sequence[Partition], hosts: Hosts) -> None:
        self._hosts, self._partitions = hosts, partitions
        self._owners: dict[int, str] = {}
        self._waiting: list[bytes] = []
        self._journal = tempfile.SpooledTemporaryFile(_BATCH_BYTES)  # noqa: SIM115 (closed by __exit__)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._journal.close()
        self._hosts.close()

    def total(self, step: Step, *arguments: Any) -> Any:
        self._waiting.append(_call(step, arguments))
        if not step.answers:  # it travels with the next
            return None
        calls, self._waiting = self._waiting, []
        total = self._round(calls)
        for call in calls if step.changes else calls[:-1]:
            pickle.dump(call, self._journal)
        return sums.finished(total)

    def results(self, step: Step, numbers: Iterable[int]) -> list[Any]:
        """A step's unfinished sum over each of these partitions, left there. Call ``total`` just before."""
        return self._hosts.results(_call(step, ()), {n: self._owners[n] for n in numbers})

    def _round(self, calls: list[bytes]) -> Any:
        total, missing = self._run(calls, self._owners)
        missing |= set(range(len(self._partitions))) - self._owners.keys()  # at first, all of them
        for _ in range(_RECOVERIES + 1):
            if not missing:
                return total
            self._owners |= self._hosts.load({n: self._partitions[n] for n in sorted(missing)})
            lost: set[int] = set()
            for batch in self._journalled():
                lost |= self._run(batch, missing - lost)[1]
            part, lost_now = self._run(calls, missing - lost)
            total, missing = sums.plus(total, part), lost | lost_now
        if missing:
            raise OSError(
                f"Workers were lost {_RECOVERIES + 1} times in a row at the same point of the fit. "
                + SHORT_OF_MEMORY
            )
        return total

    def _run(self, calls: list[bytes], numbers: Iterable[int]) -> tuple[Any, set[int]]:
        """The sum over those of the partitions that are still there, and the numbers of the others."""
        holdings: dict[str, list[int]] = {}
        for number in numbers:
            holdings.setdefault(self._owners[number], []).append(number)
        answers = self._hosts.run(calls, holdings) if holdings else {}
        lost = {number for address in holdings.keys() - answers.keys() for number in holdings[address]}
        return reduce(sums.plus, answers.values(), None), lost

    def _journalled(self) -> Iterator[list[bytes]]:
        end = self._journal.tell()
        self._journal.seek(0)
        while (start := self._journal.tell()) < end:
            batch = []
            while self._journal.tell() < min(start + _BATCH_BYTES, end):
                batch.append(pickle.load(self._journal))
            yield batch


def _call(step: Step, arguments: tuple[Any, ...]) -> bytes:
    """Pickled at once, because the solver goes on to change its arrays."""
    return pickle.dumps((step, arguments), pickle.HIGHEST_PROTOCOL)
