"""Find data files, tell their format, and open them whatever their compression."""

import bz2
import glob
import gzip
import lzma
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any

from hingeline.io.options import Format, ReadOptions

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_FORMATS: dict[str, Format] = {
    **dict.fromkeys([".csv", ".tsv", ".tab"], "csv"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".libsvm", ".svm", ".svmlight"], "libsvm"),
    ".npz": "npz",
}
_FIRST_ROW = re.compile(rb"^(?:\xef\xbb\xbf)?+[ \t]*+([^#\s].*)", re.MULTILINE)
_LIBSVM_ROW = re.compile(rb"(\S+\s+)?(qid|\d+):|[-+.\d]+\s*(#|$)")


def find(sources: Iterable[str | PathLike[str]]) -> list[Path]:
    """The files that names, folders and glob patterns stand for, each once, in a repeatable order."""
    found: dict[Path, Path] = {}
    for source in map(Path, sources):
        matches = [source] if source.exists() else map(Path, sorted(glob.glob(str(source), recursive=True)))
        files = [file for match in matches for file in _files_in(match)]
        if not files:
            raise FileNotFoundError(f"No data file found at {source}.")
        found.update({file.resolve(): file for file in files})
    return list(found.values())


def _files_in(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise ValueError(f"{path} is not a regular file. Data is read more than once, so save it to one.")
    # Spark and Dask leave _SUCCESS, _metadata and .crc files beside their shards.
    entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith((".", "_")))
    return [file for entry in entries for file in _files_in(entry)]


def format_of(path: Path, options: ReadOptions) -> Format:
    """The format that the options or the file's extension name. Otherwise its first row decides."""
    name = path.with_suffix("") if path.suffix.lower() in _OPENERS else path
    if named := options.format or _FORMATS.get(name.suffix.lower()):
        return named
    with opened(path) as stream:
        head = stream.read(1 << 16)
    if head.startswith(b"PAR1"):
        return "parquet"
    if head.startswith((b"PK\x03\x04", b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xd0\xcf\x11\xe0", b"\x93NUMPY")):
        raise ValueError(
            f"{path} is a workbook, archive or array that Hingeline does not read. Use CSV, JSON Lines, "
            "LIBSVM, Parquet or .npz; a compressed file's name must end in .gz, .bz2 or .xz."
        )
    row = _FIRST_ROW.search(head)
    return "csv" if row and not _LIBSVM_ROW.match(row[1]) else "libsvm"


def holds_tables(paths: list[Path], options: ReadOptions) -> bool:
    """Whether the files have named columns, and not a ready matrix. They must agree."""
    kinds = {format_of(path, options) in ("csv", "jsonl", "parquet"): path for path in paths}
    if len(kinds) > 1:
        raise ValueError(
            f"{kinds[True]} is a table and {kinds[False]} is not, so they cannot be read as one."
        )
    return True in kinds


@contextmanager
def opened(path: Path, encoding: str | None = None) -> Iterator[IO[Any]]:
    """The file's decompressed bytes, or its text if an encoding is given. Faults come out naming the file."""
    opener = _OPENERS.get(path.suffix.lower(), open)
    with opener(path, "rt", encoding=encoding) if encoding else opener(path, "rb") as stream:
        try:
            yield stream
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise ValueError(f"{path} is cut short or damaged: {error}.") from error
        except UnicodeDecodeError as error:
            raise ValueError(
                f"{path} is not {encoding} text: it holds {error.object[error.start : error.end]!r}. "
                "Name its encoding with --encoding."
            ) from error
