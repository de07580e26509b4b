"""`hingeline compile`, and the note with which any other command says that it is compiling."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from hingeline.cli.terminal import note, working


def compile_kernels(
    n_jobs: Annotated[int, typer.Option(help="Processes to use; -1 means every core.")] = -1,
) -> None:
    """Compile every kernel now, so that no later call has to."""
    from hingeline.cli.precompiling import cache_folder, fill_cache

    if cache_folder() is None:
        raise ValueError("No folder is writable for compiled code. Set NUMBA_CACHE_DIR to one that is.")
    logging.getLogger("hingeline.jit").setLevel(logging.WARNING)
    with working("Compiling, which takes a minute or two"):
        count = fill_cache(n_jobs)
    print(f"{count} kernels are ready.")


class _Notice(logging.Handler):
    given = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self.given:
            note("Compiling for this kind of data, once only. `hingeline compile` does it ahead of time.")
        self.given = True


@contextmanager
def noting_compiles() -> Iterator[None]:
    logger, notice = logging.getLogger("hingeline.jit"), _Notice()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(notice)
    try:
        yield
    finally:
        logger.removeHandler(notice)
        logger.setLevel(level)
