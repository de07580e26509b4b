"""`hingeline evaluate`."""

from typing import Annotated, Any

from hingeline.cli.options import Data, Json, ModelFile, Target, Threshold, option, reads_data
from hingeline.cli.terminal import print_json
from hingeline.io.files import find


@reads_data
def evaluate(
    model: ModelFile,
    data: Data,
    target: Target = None,
    threshold: Threshold = None,
    top: Annotated[
        list[int] | None,
        option(
            None,
            "For multilabel data, the k of precision at k. Can be repeated; by default 1, 3 and 5.",
            metavar="K",
            min=1,
        ),
    ] = None,
    json: Json = False,
    **reading: Any,
) -> None:
    """Measure a model on labelled data. Gives accuracy, AUC, precision, recall, F1 and more."""
    given, paths = locals() | reading, find(data)
    from hingeline.cli import label_summary, summary
    from hingeline.cli.applying import Application
    from hingeline.metrics import per_label

    application = Application(given, paths)
    if application.is_multilabel:
        result = application.label_figures(top) if top else application.label_figures()
        result["per_label"] = per_label(result["counts"], application.names)
        return print_json(summary.plain(result)) if json else label_summary.print_evaluation(result)
    if top:
        raise ValueError(
            "evaluate takes --top for a multilabel model, and this one has a class for each row."
        )
    scorecard = application.parts.scorecard()
    for X, true in application.labelled():
        scorecard.add(true, application.estimator.decision_function(X))
    result = scorecard.result() | {"skipped_rows": application.skipped}
    (print_json if json else summary.print_evaluation)(result)
