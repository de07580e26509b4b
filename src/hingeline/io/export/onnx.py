"""A model as an ONNX graph, in float64, from the user's columns to labels, scores and probabilities."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
from onnx import helper
from sklearn.utils import get_tags

import hingeline
from hingeline.estimators.parts import Parts
from hingeline.io.names import marks_of
from hingeline.io.onnx_graph import Graph, Value, decisions, dense, label_values

# Old enough for any runtime in use. The second set holds LabelEncoder.
_OPSETS, _IR_VERSION = {"": 13, "ai.onnx.ml": 2}, 7
_MOST_WEIGHTS = 250_000_000  # of 8 bytes


def write(model: Parts, path: Path) -> None:
    estimator, encoder = model.estimator, model.encoder
    if math.prod(estimator.coef_.shape) > _MOST_WEIGHTS:
        raise ValueError(
            "This model cannot be exported to ONNX, which stores every weight, zero or not, in at most 2 GB: "
            "it has {:,} by {:,}. Nothing was written.".format(*estimator.coef_.shape)
        )
    graph = Graph([column.name for column in encoder.columns] if encoder else [])
    try:
        terms = _terms(graph, encoder, dense(estimator.coef_))
    except NotImplementedError as error:
        raise ValueError(f"This model cannot be exported to ONNX: {error}. Nothing was written.") from None
    found = decisions(estimator, graph.apply("Sum", *terms, estimator.intercept_))
    width = len(estimator.classes_)
    if get_tags(estimator).classifier_tags.multi_label:
        graph.output("label", found["label"], np.int64, width)
    else:
        graph.output("label", found["label"], label_values(estimator.classes_).dtype)
    graph.output("scores", found["scores"], float, *[width] * (estimator.coef_.shape[0] == width))
    if "probabilities" in found:
        graph.output("probabilities", found["probabilities"], float, width)

    proto = graph.model
    proto.graph.name, proto.ir_version = "linear_svm", _IR_VERSION
    proto.producer_name, proto.producer_version = "hingeline", hingeline.__version__
    domains = {node.domain for node in proto.graph.node}
    proto.opset_import.extend(helper.make_opsetid(*opset) for opset in _OPSETS.items() if opset[0] in domains)
    about = {"classes": model.class_names, "features": None if encoder else model.feature_names}
    helper.set_model_props(proto, {key: json.dumps(names) for key, names in about.items() if names})
    path.write_bytes(proto.SerializeToString())


def _terms(graph: Graph, encoder: Any, coef: np.ndarray) -> list[Value]:
    """Each input's share of the scores."""
    if encoder is None:
        return [graph.input("X", float, coef.shape[1]) @ coef.T]
    return [
        column.onnx(graph, encoder.weights(index, coef), marks_of(column.name, encoder.missing))
        for index, column in enumerate(encoder.columns)
    ]
