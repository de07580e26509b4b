"""A command on a small file spends most of its time importing. These halve that."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any


def collect_garbage_rarely() -> None:
    """Imports make a million objects and no garbage, and the last collection frees what exit frees anyway."""
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)


@contextmanager
def lean_imports() -> Iterator[None]:
    """scikit-learn imports pandas and scipy.stats, which a fit does not need. Later imports are real."""
    # None makes an import fail, as if the package were not installed.
    stand_ins: dict[str, Any] = {"pandas": None, "scipy.stats": _Deferred("scipy.stats")}
    placed = {name: module for name, module in stand_ins.items() if name not in sys.modules}
    sys.modules.update(placed)
    try:
        yield
    finally:
        for name, module in placed.items():
            if sys.modules.get(name, False) is module:
                del sys.modules[name]


class _Deferred(ModuleType):
    """Gives way to the real module as soon as anything is asked of it."""

    def __getattr__(self, name: str) -> Any:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)
