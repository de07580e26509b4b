"""One fit's shards in one process: in memory while they fit, and on disk from then on."""

import pickle
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import psutil

from hingeline.backends.cpu.shard import Shard, Step
from hingeline.backends.dask import sums
from hingeline.backends.dask.cache import WorkingSetCache
from hingeline.backends.dask.spill import Spilled
from hingeline.threads import Team

# Of the process's memory limit. Dask pauses a worker at 0.8, and a step needs some room of its own.
MEMORY_SHARE = 0.6


@dataclass
class _Held:
    place: tuple[int, int]  # the partition's number, and the shard's within it
    size: int
    whole: Shard | Spilled[Shard]
    cache: WorkingSetCache | None = None


class Store:
    def __init__(self, memory_limit: float, folder: str) -> None:
        self._process, self._folder = psutil.Process(), folder
        self._ceiling = MEMORY_SHARE * memory_limit
        self._room = self._ceiling - self._process.memory_info().rss
        self._partitions: dict[int, list[_Held]] = {}
        self._spilled: list[Spilled[Shard]] = []
        self._on_disk = self._closed = False

    def keep(self, number: int, shards: Iterable[Shard]) -> None:
        """Take a partition's shards one at a time, so that it need not fit in memory."""
        kept = []
        for index, shard in enumerate(shards):
            if self._closed:
                return
            kept.append(_Held((number, index), shard.matrix.nbytes + shard.weights.nbytes, shard))
            del shard
            self._spill_if_full(kept[-1])
        self._partitions[number] = kept

    def run(self, calls: Sequence[bytes], numbers: Iterable[int], threads: Team) -> Any:
        """Run pickled steps on these partitions. Returns the unfinished sum of the last one's results."""
        steps = [pickle.loads(call) for call in calls]
        everything = sum(held.size for partition in list(self._partitions.values()) for held in partition)
        totals: dict[int, Any] = {}

        def visit(held: _Held) -> None:
            if self._closed:
                return
            for step, arguments in steps:
                result = self._apply(held, step, arguments, self._room * held.size / everything)
            thread = threading.get_ident()
            totals[thread] = sums.plus(totals.get(thread), sums.term(result, held.place))

        threads.each(visit, [held for number in numbers for held in self._partitions[number]])
        return reduce(sums.plus, totals.values(), None)

    def close(self) -> None:
        """Let go of the shards. Work in progress stops after its current shard."""
        self._closed, self._partitions = True, {}
        while self._spilled:
            self._spilled.pop().discard()

    def _apply(self, held: _Held, step: Step, arguments: tuple[Any, ...], room: float) -> Any:
        if held.cache is not None and step.local:
            return step.function(held.cache.shard, *arguments)
        if isinstance(held.whole, Shard):
            result = step.function(held.whole, *arguments)
            if self._on_disk or not step.local:
                self._spill_if_full(held)
            return result
        with held.whole.opened() as shard:
            if held.cache is not None:
                held.cache.return_to(shard)
            held.cache, result = None, step.function(shard, *arguments)
            if step.shrinks:
                held.cache = WorkingSetCache.taken_from(shard, room)
        return result

    def _spill_if_full(self, held: _Held) -> None:
        """Once memory is short every shard goes to disk, which leaves all of it to the caches."""
        self._on_disk = self._on_disk or self._process.memory_info().rss > self._ceiling
        if self._on_disk:
            assert isinstance(held.whole, Shard)
            held.whole = Spilled(held.whole, self._folder)
            self._spilled.append(held.whole)
