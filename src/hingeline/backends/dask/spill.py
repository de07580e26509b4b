"""An object whose large arrays lie in scratch files, and are mapped only while it is in use.

Code that uses it sees ordinary arrays. It reads only the pages that it touches, and its writes last.
"""

import mmap
import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

Value = TypeVar("Value")

_SMALL_BYTES = 1 << 14  # a smaller array stays in memory


class _Map(mmap.mmap):
    """Keeps its file until it is unmapped, as Windows cannot delete a mapped file."""

    file: "_File"

    def __del__(self) -> None:
        with suppress(BufferError):  # in a reference cycle, an array may not have gone yet
            self.close()


class _File:
    """One array's bytes. The file goes when the last reference to it does."""

    def __init__(self, content: memoryview, folder: str) -> None:
        descriptor, self.path = tempfile.mkstemp(prefix="hingeline-", dir=folder)
        weakref.finalize(self, _remove, self.path)
        try:
            with open(descriptor, "wb") as stream:
                stream.write(content)
        except OSError as error:
            raise OSError(error.errno, f"{error.strerror}, in the folder for scratch files", folder) from None

    def mapped(self) -> np.ndarray:
        with open(self.path, "r+b") as stream:
            content = _Map(stream.fileno(), 0)
        content.file = self
        return np.frombuffer(content, np.uint8)


class _Extent(NamedTuple):
    file: _File
    part: slice


class Spilled(Generic[Value]):
    def __init__(self, value: Value, folder: str) -> None:
        self._folder = folder
        self._spill(value, {})

    @contextmanager
    def opened(self) -> Iterator[Value]:
        """The object. What the block changes is kept, and new large arrays go to files too."""
        maps = {file: file.mapped() for file in {extent.file for extent in self._extents}}
        value = pickle.loads(self._pickled, buffers=[maps[file][part] for file, part in self._extents])
        yield value
        self._spill(value, maps)

    def discard(self) -> None:
        """Give up the files, though a traceback may keep this object."""
        self._extents: list[_Extent] = []

    def _spill(self, value: Any, maps: dict[_File, np.ndarray]) -> None:
        extents: list[_Extent] = []
        starts = {file: _address(content) for file, content in maps.items()}

        def stays_in_memory(buffer: pickle.PickleBuffer) -> bool:
            content = buffer.raw()
            if len(content) < _SMALL_BYTES:
                return True
            address = _address(content)
            for file, start in starts.items():
                if 0 <= (offset := address - start) < len(maps[file]):
                    extents.append(_Extent(file, slice(offset, offset + len(content))))
                    return False
            extents.append(_Extent(_File(content, self._folder), slice(None)))
            return False

        self._pickled = pickle.dumps(value, protocol=5, buffer_callback=stays_in_memory)
        self._extents = extents


def _address(content: Any) -> int:
    return int(np.frombuffer(content, np.uint8).ctypes.data)


def _remove(path: str) -> None:
    with suppress(OSError):  # a closing worker removes its whole folder
        os.remove(path)
