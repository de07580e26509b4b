"""Replace a file in one step, so that a failed or interrupted run leaves the old one intact."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write to. It takes the place of `path` if the block ends without an error."""
    if Path(path).exists() and not Path(path).is_file():
        raise ValueError(f"Cannot write to {path}: it is not a regular file.")
    target = Path(path).resolve()  # write through a symbolic link, as open() does
    temporary = target.with_name(f".{secrets.token_hex(8)}{target.suffix}")
    try:
        temporary.touch(exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        if target.exists():
            shutil.copymode(target, temporary)
        mode = temporary.stat().st_mode
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.chmod(mode)  # some writers put a file of their own in its place
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
