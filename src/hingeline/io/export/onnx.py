"""A model as an ONNX graph, in float64, from the user's columns to labels, scores and probabilities."""

import json
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from onnx import helper
from scipy.sparse import issparse

import hingeline
from hingeline.estimators.parts import Parts
from hingeline.io.names import marks_of
from hingeline.io.onnx_graph import Graph, Value

# Old enough for any runtime in use. The second set holds LabelEncoder.
_OPSETS, _IR_VERSION = {"": 13, "ai.onnx.ml": 2}, 7
_MOST_BYTES = 2**31 - 1  # of one protocol buffer


def write(model: Parts, path: Path) -> None:
    estimator = model.estimator
    encoder: Any = model.encoder
    if 8 * np.prod(estimator.coef_.shape) > _MOST_BYTES:
        _refuse("its weights pass the 2 GB that one file can hold")
    coef = estimator.coef_.toarray() if issparse(estimator.coef_) else estimator.coef_
    graph = Graph([column.name for column in encoder.columns] if encoder else [])
    terms = [] if encoder else [graph.input("X", float, coef.shape[1]) @ coef.T]
    for index, column in enumerate(encoder.columns) if encoder else ():
        try:
            terms.append(
                column.onnx(graph, encoder.weights(index, coef), marks_of(column.name, encoder.missing))
            )
        except NotImplementedError as error:
            _refuse(str(error))
    _outputs(graph, estimator, graph.apply("Sum", *terms, estimator.intercept_))

    proto = graph.model
    proto.graph.name, proto.ir_version = "linear_svm", _IR_VERSION
    proto.producer_name, proto.producer_version = "hingeline", hingeline.__version__
    domains = {node.domain for node in proto.graph.node}
    proto.opset_import.extend(helper.make_opsetid(*opset) for opset in _OPSETS.items() if opset[0] in domains)
    about = {"classes": model.class_names, "features": None if encoder else model.feature_names}
    helper.set_model_props(proto, {key: json.dumps(names) for key, names in about.items() if names})
    path.write_bytes(proto.SerializeToString())


def _outputs(graph: Graph, estimator: Any, scores: Value) -> None:
    classes = estimator.classes_
    labels = classes if classes.dtype.kind in "biuf" else np.array(list(map(str, classes)), dtype=object)
    # With two classes the first scores 0. ArgMax takes the first of equals, as `predict` does.
    per_class = graph.apply("Pad", scores, [0, 1, 0, 0]) if len(classes) == 2 else scores
    threshold = getattr(estimator, "threshold_", 0.0)
    decisive = per_class + np.array([threshold, 0.0]) if threshold else per_class
    label = graph.apply("Gather", labels, graph.apply("ArgMax", decisive, axis=1, keepdims=0))
    graph.output("label", label, labels.dtype)
    if len(classes) == 2:
        graph.output("scores", graph.apply("Squeeze", scores, [1]), float)
    else:
        graph.output("scores", scores, float, len(classes))
    if hasattr(estimator, "predict_proba"):
        logits = graph.apply("Div", per_class, float(estimator.temperature_))
        graph.output("probabilities", graph.apply("Softmax", logits, axis=1), float, len(classes))


def _refuse(reason: str) -> NoReturn:
    raise ValueError(f"This model cannot be exported to ONNX: {reason}. Nothing was written.")
