"""Find data files, tell their format, and open them whatever their compression."""

import atexit
import bz2
import glob
import gzip
import lzma
import re
import shutil
import sys
import tempfile
import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any

from hingeline.io.options import EXTENSIONS, MATRIX_FORMATS, Format, ReadOptions

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
ENCODING_BYTES = 1 << 23
# Among all its encodings, chardet takes short Windows-1252 samples for Central European or Mac text.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_FIRST_ROW = re.compile(rb"^(?:\xef\xbb\xbf)?+[ \t]*+([^#\s].*\n?.*)", re.MULTILINE)
_ROWS: dict[Format, re.Pattern[bytes]] = {
    "jsonl": re.compile(rb'\{\s*"|\[\s*\{'),
    "fasttext": re.compile(rb"(.*[ \t])?__label__\S"),
    "libsvm": re.compile(rb"(\S+[ \t]+)?(qid|\d+):|[-+.\d]+[ \t\r]*(#|\n|$)|\d+ \d+ \d+\s*\n(\S*\s+)?\d+:"),
}
_ARFF = re.compile(rb"^@relation\s", re.IGNORECASE | re.MULTILINE)


def find(sources: Iterable[str | PathLike[str]]) -> list[Path]:
    """The files that names, folders and glob patterns stand for, each once, in a repeatable order."""
    found: dict[Path, Path] = {}
    for source in map(Path, sources):
        source = _standard_input() if str(source) == "-" else source
        matches = [source] if source.exists() else map(Path, sorted(glob.glob(str(source), recursive=True)))
        files = [file for match in matches for file in _files_in(match)]
        if not files:
            raise FileNotFoundError(f"No data file found at {source}.")
        found.update({file.resolve(): file for file in files})
    return list(found.values())


def _standard_input() -> Path:
    """Data is read more than once, so it waits in a file."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with (path := Path(folder, "standard input")).open("wb") as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)
    return path


def _files_in(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise ValueError(f"{path} is not a regular file. Data is read more than once, so save it to one.")
    # Spark and Dask leave _SUCCESS, _metadata and .crc files beside their shards, and Excel a lock file.
    entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith((".", "_", "~$")))
    files = [file for entry in entries for file in _files_in(entry)]
    is_by_class = len(entries) > 1 and all(entry.is_dir() and "=" not in entry.name for entry in entries)
    if is_by_class and files and all(file.suffix == ".txt" for file in files) and not _are_shards(files):
        raise ValueError(
            f"{path} looks like a folder of texts for each class, and a folder is read as the shards of one "
            "table. Put the texts and their labels in a CSV file, or name the shards with a pattern."
        )
    return files


def _are_shards(files: list[Path]) -> bool:
    """Whether they have a format of their own, or else one header."""
    if format_of(files[0], ReadOptions()) != "csv":
        return True
    with opened(files[0]) as first, opened(files[-1]) as last:
        return bool(first.readline(1 << 16) == last.readline(1 << 16))


def format_of(path: Path, options: ReadOptions) -> Format:
    """The format that the options or the file's extension name. Otherwise its first row decides."""
    name = path.with_suffix("") if path.suffix.lower() in _OPENERS else path
    if named := options.format or EXTENSIONS.get(name.suffix.lower()):
        return named
    with opened(path) as stream:
        head = stream.read(1 << 16)
    if head.startswith(b"PAR1"):
        return "parquet"
    if head.startswith(b"\xd0\xcf\x11\xe0") or (head.startswith(b"PK\x03\x04") and b"xl/" in head):
        return "excel"
    if head.startswith((b"PK\x03\x04", b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\x93NUMPY")):
        raise ValueError(
            f"{path} is an archive or array that Hingeline does not read. Use CSV, a workbook, JSON Lines, "
            "LIBSVM, Parquet or .npz; a compressed file's name must end in .gz, .bz2 or .xz."
        )
    if _ARFF.search(head):
        raise ValueError(f"{path} is in Weka's ARFF format, which Hingeline does not read. Save it as CSV.")
    if not (row := _FIRST_ROW.search(head)):
        return "libsvm"
    return next((name for name, pattern in _ROWS.items() if pattern.match(row[1])), "csv")


def holds_tables(paths: list[Path], options: ReadOptions) -> bool:
    """Whether the files have named columns, and not a ready matrix. They must agree."""
    kinds = {format_of(path, options) not in MATRIX_FORMATS: path for path in paths}
    if len(kinds) > 1:
        raise ValueError(
            f"{kinds[True]} is a table and {kinds[False]} is not, so they cannot be read as one."
        )
    return True in kinds


def encoding_of(path: Path, options: ReadOptions) -> str:
    import chardet  # matrices do without it

    if options.encoding:
        return options.encoding
    with opened(path) as stream:
        head = stream.read(ENCODING_BYTES)
    encoding = chardet.detect(head, max_bytes=len(head) + 1, include_encodings=ENCODINGS)["encoding"]
    encoding = "utf-8" if encoding in (None, "ascii") else str(encoding)
    if not encoding.lower().startswith("utf"):
        message = (
            f"{path} is not Unicode, so it is read as {encoding}. For another encoding, pass --encoding."
        )
        warnings.warn(message, UnicodeWarning, stacklevel=1)
    return encoding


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
