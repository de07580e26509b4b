"""`hingeline report` and `hingeline export`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hingeline.cli.guards import check_output
from hingeline.cli.options import DATA_HELP, ModelFile, Target, option, reads_data
from hingeline.cli.terminal import note
from hingeline.io.files import find


@reads_data
def report(
    model: ModelFile,
    output: Annotated[Path, option(None, "The page to write.", "-o", "--output", metavar="REPORT.html")],
    data: Annotated[list[Path] | None, typer.Argument(metavar="DATA", help=DATA_HELP)] = None,
    target: Target = None,
    **reading: Any,
) -> None:
    """Explain a model in one HTML page. With labelled data it adds the metrics and the boundary."""
    given, paths = locals() | reading, find(data or [])
    check_output(output, [model, *paths])
    from hingeline.cli.applying import Application
    from hingeline.plots.report import write_label_report, write_report

    application = Application(given, paths)
    if application.is_multilabel:
        write_label_report(
            application.model, output, application.label_figures() if paths else None, model.name
        )
    else:
        X, y = application.known_rows() if paths else (None, None)
        write_report(application.model, output, X=X, y=y, title=model.name)
    note(f"Saved the report to {output}.")


def export(
    model: ModelFile,
    to: Annotated[Literal["onnx", "liblinear"], option(None, "onnx or liblinear.", metavar="NAME")],
    output: Annotated[Path, option(None, "The file to write.", "-o", "--output", metavar="FILE")],
) -> None:
    """Convert a model for ONNX Runtime or LIBLINEAR."""
    check_output(output, [model])
    from hingeline.estimators.loading import load
    from hingeline.io.export import export as write

    write(load(model), to, output)
    note(f"Saved the export to {output}.")
