"""Fill the cache: rehearse, to learn each kernel's argument types, then compile it for every storage of X."""

import importlib
import warnings
from collections.abc import Callable
from typing import Any

import joblib
import numba
import numpy as np
from numba.core import types

from hingeline.cli.rehearsal import REHEARSALS
from hingeline.jit import KERNELS
from hingeline.matrix.entries import Csr, Dense, Scattered, Storage

Variant = tuple[tuple[str, str], tuple[Any, ...]]  # a kernel's key, and the types of its arguments

_MOST_PROCESSES = 8  # each takes some 400 MB


def fill_cache(n_jobs: int) -> int:
    """Returns the number of variants that the cache now holds."""
    # A worker's memory grows with each kernel, which joblib takes for a leak: it restarts it, and says so.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    with joblib.Parallel(min(joblib.effective_n_jobs(n_jobs), _MOST_PROCESSES), batch_size=1) as parallel:
        seen = set().union(*parallel(map(joblib.delayed(rehearsed), REHEARSALS)))
        groups = [with_storage(seen, storage) - seen for storage in storages()]
        parallel(map(joblib.delayed(_compile), groups))  # a group's kernels share their pieces
    return len(seen.union(*groups))


def cache_folder() -> str | None:
    """Where the first kernel is kept; None if no folder is writable."""
    return next(iter(KERNELS.values())).stats.cache_path


def rehearsed(rehearsal: Callable[[], None]) -> set[Variant]:
    """The variants that this process has used, after one more rehearsal."""
    with warnings.catch_warnings(action="ignore"):
        rehearsal()
    return {(key, tuple(signature)) for key, kernel in KERNELS.items() for signature in kernel.signatures}


def storages() -> list[Any]:
    """The type of each storage that ``as_matrix`` can make."""

    def frozen(shape: tuple[int, ...], dtype: type) -> np.ndarray:
        array: np.ndarray = np.empty(shape, dtype)
        array.flags.writeable = False
        return array

    floats = np.float64, np.float32
    examples: list[Storage] = [
        Scattered(np.empty((1, 1)), np.empty(1, np.int32), np.empty((1, 1, 3), np.int64)),
        *(Dense(frozen((1, 1), dtype)) for dtype in (np.uint16, np.uint8, *floats)),
        *(Csr(frozen((1,), dtype), frozen((1,), np.uint32), np.empty(1, np.uint64)) for dtype in floats),
    ]
    return [numba.typeof(example) for example in examples]


def with_storage(variants: set[Variant], storage: Any) -> set[Variant]:
    """The same variants on another storage, where their annotation of X allows it."""

    def replaced(kind: Any) -> Any:
        if not isinstance(kind, types.NamedTuple):
            return kind
        if issubclass(kind.instance_class, Storage):
            return storage
        return types.NamedTuple([replaced(field) for field in kind], kind.instance_class)

    return {
        (key, tuple(map(replaced, signature)))
        for key, signature in variants
        if issubclass(storage.instance_class, _kernel(key).py_func.__annotations__.get("X", Storage))
    }


def _kernel(key: tuple[str, str]) -> Any:
    importlib.import_module(key[0])
    return KERNELS[key]


def _compile(variants: set[Variant]) -> None:
    for key, signature in sorted(variants, key=str):
        _kernel(key).compile(signature)
