"""Write a model in a format that other programs predict from."""

import os
from importlib.util import find_spec
from typing import Any

from sklearn.utils.validation import check_is_fitted

from hingeline.atomic import replacing
from hingeline.estimators.parts import parts


def export(model: Any, to: str, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to `path`, as "onnx" or "liblinear".

    If the format cannot hold the model's preprocessing or labels, a ValueError says so and no file is made.
    """
    if to == "liblinear":
        from hingeline.io.export.liblinear import write
    elif to != "onnx":
        raise ValueError(f'A model can be exported to "onnx" or "liblinear", not to {to!r}.')
    elif find_spec("onnx") is None:
        raise ImportError(
            'Export to ONNX needs the onnx package: pip install "hingeline[onnx]".', name="onnx"
        )
    else:
        from hingeline.io.export.onnx import write
    check_is_fitted(model)
    if not hasattr(model, "coef_"):
        raise TypeError(f"Only Hingeline's own estimators can be exported, not a {type(model).__name__}.")
    with replacing(path) as temporary:
        write(parts(model), temporary)
