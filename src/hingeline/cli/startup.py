"""A command on a small file spends most of its time importing. These take a third off that."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def collect_garbage_rarely() -> None:
    """Imports make a million objects and no garbage, and the last collection frees what exit frees anyway."""
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)


@contextmanager
def without_pandas() -> Iterator[None]:
    """scikit-learn imports pandas wherever it is installed, though the command never hands it a frame."""
    if "pandas" in sys.modules:
        yield
        return
    sys.modules["pandas"] = None  # type: ignore[assignment]  # makes its import fail
    try:
        yield
    finally:
        del sys.modules["pandas"]
