"""`hingeline evaluate`."""

from typing import Any

from hingeline.cli.options import Data, Json, ModelFile, Target, Threshold, reads_data
from hingeline.cli.terminal import print_json
from hingeline.io.files import find


@reads_data
def evaluate(
    model: ModelFile,
    data: Data,
    target: Target = None,
    threshold: Threshold = None,
    json: Json = False,
    **reading: Any,
) -> None:
    """Measure a model on labelled data. Gives accuracy, AUC, precision, recall, F1 and the confusions."""
    given, paths = locals() | reading, find(data)
    from hingeline.cli.applying import Application
    from hingeline.cli.summary import print_evaluation
    from hingeline.estimators.parts import parts

    application = Application(given, paths)
    scorecard = parts(application.estimator).scorecard()
    for X, true in application.labelled():
        scorecard.add(true, application.estimator.decision_function(X))
    result = scorecard.result() | {"skipped_rows": application.skipped}
    (print_json if json else print_evaluation)(result)
