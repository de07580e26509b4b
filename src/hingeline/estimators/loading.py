"""Open a saved model."""

import os
from typing import Any

import numpy as np

import hingeline
from hingeline.estimators.saving import ESTIMATORS
from hingeline.io import modelfile
from hingeline.solvers.report import Record, Report


def load(path: str | os.PathLike[str]) -> Any:
    """The model in a file that `save` or `hingeline train` wrote. Nothing in the file is run as code.

    A model that was trained on a table comes back as a `TableSVM`, and any other as its estimator.
    """
    document, version = modelfile.read(path)
    if version == 1 and not _is_whole(document["estimator"]["fitted"]):
        raise ValueError(f"{path} is damaged: its weights have the wrong shape or type.")
    estimator = restored(document["estimator"], version)
    if "table" not in document:
        return estimator
    from hingeline.estimators.table_svm import Encoder, TableSVM  # only tables need Arrow

    table, encoder = document["table"], Encoder.restored(document["table"]["encoder"])
    return TableSVM.of(estimator, encoder, table["target"], table["options"], table.get("summary", {}))


def restored(document: dict[str, Any], version: int) -> Any:
    """The reverse of `saving.described`. An estimator's ``_upgrade`` converts an older file's state."""
    if document["class"] not in ESTIMATORS:
        raise ValueError(
            f"The model is a {document['class']!r}, which this version of Hingeline does not have."
        )
    estimator = getattr(hingeline, document["class"])(**document["parameters"])
    fitted = dict(document["fitted"])
    if "report_" in fitted:
        history = tuple(Record(**record) for record in fitted["report_"]["history"])
        fitted["report_"] = Report(**{**fitted["report_"], "history": history})
    vars(estimator).update(fitted)
    if version < modelfile.FORMAT_VERSION and hasattr(estimator, "_upgrade"):
        estimator._upgrade(version)
    return estimator


def _is_whole(fitted: dict[str, Any]) -> bool:
    """Version 1's checksum leaves out shapes and types, so check them against the rest of the model."""
    n_classes, n_features = len(fitted["classes_"]), fitted["n_features_in_"]
    n_scores = 1 if n_classes == 2 else n_classes
    shapes = {"coef_": (n_scores, n_features), "intercept_": (n_scores,), "scale_": (n_features,)}
    return all(
        (fitted[name].shape, fitted[name].dtype) == (shape, np.float64)
        for name, shape in shapes.items()
        if fitted.get(name) is not None
    )
