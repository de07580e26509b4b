"""LIBLINEAR's text format: a header, then one line of weights for each feature and one for the intercept."""

from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from sklearn.utils import get_tags

from hingeline.estimators.parts import Parts
from hingeline.io.names import PLAIN_NUMBER, listing
from hingeline.io.training_set import dense

_LABEL_RANGE = range(-(2**31), 2**31)  # a C int
_BLOCK = 1 << 18  # weights formatted at a time


def write(model: Parts, path: Path) -> None:
    estimator = model.estimator
    if get_tags(estimator).classifier_tags.multi_label:
        _refuse("LIBLINEAR gives a row one label, and this model several")
    labels = _integer_labels(estimator.classes_)
    if getattr(estimator, "index_base_", 1) == 0:
        _refuse("it was trained on a file that counts features from 0, and LIBLINEAR counts them from 1")
    coef, intercept = dense(estimator.coef_), estimator.intercept_ - getattr(estimator, "threshold_", 0.0)
    if model.encoder is not None:
        coef, intercept = _unscaled(coef, intercept, model.encoder)
    header = {
        "solver_type": _solver_type(estimator),
        "nr_class": len(labels),
        # Of two labels, LIBLINEAR gives a positive score to the first.
        "label": " ".join(map(str, labels[::-1] if len(labels) == 2 else labels)),
        "nr_feature": coef.shape[1],
        "bias": 1,  # the value of a last, constant feature
    }
    with path.open("w", encoding="ascii", newline="\n") as file:
        file.writelines([*(f"{key} {value}\n" for key, value in header.items()), "w\n"])
        line = " ".join(["%r"] * len(coef)) + "\n"  # repr is the shortest text that reads back exactly
        for block in (*np.array_split(coef.T, coef.size // _BLOCK + 1), intercept[np.newaxis]):
            file.write(line * len(block) % tuple(block.ravel().tolist()))


def _solver_type(estimator: Any) -> str:
    """The nearest of LIBLINEAR's own. They all predict alike, but MCSVM_CS needs a column for every class."""
    if len(estimator.classes_) > 2 and estimator.multi_class != "ovr":
        return "MCSVM_CS"
    if estimator.penalty == "l1":
        return "L1R_L2LOSS_SVC"
    loss = getattr(estimator, "loss_", estimator.loss)
    return "L2R_L1LOSS_SVC_DUAL" if loss == "hinge" else "L2R_L2LOSS_SVC_DUAL"


def _integer_labels(classes: np.ndarray) -> list[int]:
    if unfit := [str(label) for label in classes.tolist() if not _is_c_int(label)]:
        _refuse(f"LIBLINEAR's labels are 32-bit integers, and the model has {listing(unfit, 3)}")
    return list(map(int, classes))


def _is_c_int(label: Any) -> bool:
    return isinstance(label, int | float) and label == int(label) and int(label) in _LABEL_RANGE


def _unscaled(coef: np.ndarray, intercept: np.ndarray, encoder: Any) -> tuple[np.ndarray, np.ndarray]:
    """Weights for a table's raw values. Only standardising folds into them, and no column may be skipped."""
    columns: list[Any] = encoder.columns
    if len(columns) == 1 and columns[0].kind == "embedding":
        return coef, intercept
    if others := [column.name for column in columns if column.kind != "number"]:
        _refuse(f"LIBLINEAR reads plain numbers only, and cannot encode the columns {listing(others, 5)}")
    if encoder.has_ramps:
        _refuse("LIBLINEAR cannot compute its ramps; train with --no-ramps, or in Python with ramps=False")
    if encoder.left_out:
        _refuse(f"LIBLINEAR goes by position, and cannot skip the columns {listing(encoder.left_out, 5)}")
    if marks := list(filter(PLAIN_NUMBER.fullmatch, (mark.rpartition("=")[2] for mark in encoder.missing))):
        _refuse(f"LIBLINEAR cannot fill in the values that stand for missing ones: {listing(marks)}")
    coef = coef[:, np.unique(encoder.owners, return_index=True)[1]]  # without the flags of empty cells
    coef = coef / [column.scale for column in columns]
    return coef, intercept - coef @ [column.mean for column in columns]


def _refuse(reason: str) -> NoReturn:
    raise ValueError(f"This model cannot be exported to LIBLINEAR's format: {reason}. Nothing was written.")
