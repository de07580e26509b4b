"""`hingeline predict`."""

from pathlib import Path
from typing import Annotated, Any

from hingeline.cli.guards import check_output
from hingeline.cli.options import Data, ModelFile, Threshold, option, reads_data
from hingeline.cli.terminal import counted, note
from hingeline.io.files import find

_MORE = "More columns"


@reads_data
def predict(
    model: ModelFile,
    data: Data,
    output: Annotated[
        Path,
        option(
            None, "A .csv, .parquet or .jsonl file; - is standard output.", "-o", "--output", metavar="FILE"
        ),
    ] = Path("-"),
    threshold: Threshold = None,
    scores: Annotated[bool, option(_MORE, "The scores W x + b.", "--scores")] = False,
    distance: Annotated[bool, option(_MORE, "The distance to the boundary.", "--distance")] = False,
    probabilities: Annotated[
        bool,
        option(_MORE, "Each class's, if trained with --probability.", "--probabilities"),
    ] = False,
    top: Annotated[
        int, option(_MORE, "The K best classes or labels, with their scores.", metavar="K", min=0)
    ] = 0,
    explain: Annotated[bool, option(_MORE, "Each input column's share of the score.", "--explain")] = False,
    keep: Annotated[
        list[str] | None, option(_MORE, "A column of the input. Can be repeated.", metavar="COLUMN")
    ] = None,
    **reading: Any,
) -> None:
    """Write a prediction for each row, as CSV, Parquet or JSON Lines."""
    given, paths = locals() | reading, find(data)
    if str(output) != "-":
        check_output(output, [model, *paths])
    from hingeline.cli.answers import Answers
    from hingeline.cli.applying import Application
    from hingeline.io.predictions import write_predictions

    answers = Answers(Application(given, paths), scores, distance, probabilities, top, explain, keep or [])
    if marked := write_predictions(output, answers.batches()):
        note(
            f"Put an apostrophe before {counted(marked, 'cell')} that a spreadsheet would run as a formula. "
            "For the exact text, write to a .parquet or .jsonl file."
        )
