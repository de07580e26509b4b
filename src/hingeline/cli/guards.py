"""Turn a user's mistake into one plain message, and keep outputs off inputs."""

import functools
import os
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import typer

from hingeline.cli.terminal import note


def plain_errors(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def guarded(**arguments: Any) -> None:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
            try:
                return command(**arguments)
            except BrokenPipeError:
                raise  # the reader has seen enough, and Typer leaves quietly
            except OSError as error:
                message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            except MemoryError:
                message = "There is not enough memory for this data. To train in less, pass --memory-limit."
            except (ValueError, ImportError) as error:
                message = str(error)
        note(f"Error: {message}")
        raise typer.Exit(1)

    return guarded


def check_output(output: Path, inputs: Iterable[Path]) -> None:
    """Refuse before the work, not after it."""
    if output.exists():
        if same := [path for path in inputs if path.exists() and output.samefile(path)]:
            raise ValueError(f"The output {output} would overwrite the input {same[0]}. Choose another name.")
        if not output.is_file():
            raise ValueError(f"Cannot write to {output}: it is not a regular file.")
    folder = output.resolve().parent
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ValueError(f"Cannot write to {output}: its folder does not exist or is read-only.")
