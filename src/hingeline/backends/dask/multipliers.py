"""``support_`` and ``dual_coef_`` as Dask arrays, whose blocks stay where the rows were."""

from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import numpy as np

from hingeline.backends.cpu.shard import Shard, Step
from hingeline.backends.dask import sums
from hingeline.backends.dask.shards import ClusterShards
from hingeline.problem.form import Form
from hingeline.problem.multipliers import DenseMultipliers


@dataclass
class LazyMultipliers:
    form: Form
    partitions: list[Any]  # futures, or their values
    sizes: list[int]

    @classmethod
    def of(cls, shards: ClusterShards, form: Form, numbers: list[int]) -> "LazyMultipliers":
        """``numbers`` are those of the partitions with any rows, each of which is one shard."""
        sizes = shards.total(Step(_support_size))
        return cls(form, shards.results(Step(_support), numbers), sizes)

    @property
    def support(self) -> da.Array:
        return self._joined(0, (), np.intp)

    @property
    def signed(self) -> da.Array:
        return self._joined(1, (self.form.n_outputs,), np.float64)

    def __reduce__(self) -> tuple[Any, ...]:
        """Futures mean nothing in another process, so a pickled model goes without."""
        return type(None), ()

    def _joined(self, field: int, lead: tuple[int, ...], dtype: type) -> da.Array:
        parts = (dask.delayed(_field)(dask.delayed(part, traverse=False), field) for part in self.partitions)
        blocks = [da.from_delayed(part, (*lead, n), dtype) for part, n in zip(parts, self.sizes, strict=True)]
        return da.concatenate(blocks, axis=-1)


def _support_size(shard: Shard) -> list[int]:
    return [int(shard.certified.any(axis=0).sum())]


def _support(shard: Shard) -> tuple[list[np.ndarray], list[np.ndarray]]:
    multipliers = DenseMultipliers(shard.form, shard.certified, shard.labels, shard.weights)
    return [shard.first_row + multipliers.support], [multipliers.signed]


def _field(total: Any, field: int) -> np.ndarray:
    return np.concatenate(sums.finished(total)[field], axis=-1)
