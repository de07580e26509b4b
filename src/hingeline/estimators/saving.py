"""An estimator as a document of plain values and arrays, for `hingeline.io.modelfile`."""

import dataclasses
import os
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from hingeline.io import modelfile

ESTIMATORS = ("LinearSVM", "LinearSVMCV", "MiniBatchSVM", "MultiLabelSVM")
# Splitters, scorers and random generators are code, and come back as the default.
_DATA = (type(None), str, int, float, dict, list, tuple, np.ndarray, np.generic)


def save(estimator: Any, path: str | os.PathLike[str]) -> None:
    modelfile.write(path, {"estimator": described(estimator)})


def described(estimator: Any) -> dict[str, Any]:
    """The class, the parameters and the fitted state. What describes training rows is private, and stays."""
    check_is_fitted(estimator)
    kinds = [kind.__name__ for kind in type(estimator).__mro__ if kind.__name__ in ESTIMATORS]
    if not kinds:
        raise TypeError(f"Only Hingeline's estimators can be saved, not {type(estimator).__name__}.")
    fitted = {name: value for name, value in vars(estimator).items() if name.endswith("_") and name[0] != "_"}
    fitted |= {name: getattr(estimator, name) for name in getattr(estimator, "_resume_state", ())}
    if "report_" in fitted:
        fitted["report_"] = dataclasses.asdict(fitted["report_"])
    given = estimator.get_params(deep=False)
    parameters = {name: value for name, value in given.items() if isinstance(value, _DATA)}
    if not isinstance(parameters.get("cv"), int):
        parameters.pop("cv", None)  # a list of folds names the training rows
    return {"class": kinds[0], "parameters": parameters, "fitted": fitted}
