"""`hingeline predict`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated, Any

from hingeline.atomic import replacing
from hingeline.cli.guards import check_output
from hingeline.cli.options import Data, ModelFile, option, reads_data
from hingeline.io.files import find

_MORE = "More columns"


@reads_data
def predict(
    model: ModelFile,
    data: Data,
    output: Annotated[
        Path, option(None, "The CSV file to write; - is standard output.", "-o", "--output", metavar="FILE")
    ] = Path("-"),
    scores: Annotated[bool, option(_MORE, "The scores W x + b.", "--scores")] = False,
    distance: Annotated[bool, option(_MORE, "The distance to the boundary.", "--distance")] = False,
    probabilities: Annotated[
        bool,
        option(_MORE, "Each class's, if trained with --probability.", "--probabilities"),
    ] = False,
    top: Annotated[int, option(_MORE, "The K best classes.", metavar="K", min=0)] = 0,
    keep: Annotated[
        list[str] | None, option(_MORE, "A column of the input. Can be repeated.", metavar="COLUMN")
    ] = None,
    **reading: Any,
) -> None:
    """Write a prediction for each row as CSV."""
    given, paths = locals() | reading, find(data)
    if str(output) != "-":
        check_output(output, [model, *paths])
    from hingeline.cli.applying import Application
    from hingeline.io.predictions import Predictions

    application = Application(given, paths)
    table = Predictions(application.estimator, application.names, scores, distance, probabilities, top)
    header = table.header(keep or [])
    with _opened(output) as stream:
        for piece in application.pieces(keep or []):
            stream.write(header + table.rows(piece.X, piece.kept))
            header = ""  # it waits for the first rows, so that a refused file prints nothing
        stream.write(header)


@contextmanager
def _opened(output: Path) -> Iterator[IO[str]]:
    if str(output) == "-":
        yield sys.stdout
        return
    with replacing(output) as temporary, temporary.open("w", encoding="utf-8", newline="") as stream:
        yield stream
