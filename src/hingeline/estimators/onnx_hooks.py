"""The methods through which skl2onnx converts a Pipeline. It calls them, so nothing is imported before."""

from typing import Any

import numpy as np
from sklearn.utils import get_tags


class OnnxHooks:
    """The outputs are skl2onnx's usual ones: the label, and each class's probability or else its score."""

    def onnx_parser(self) -> None:
        """Called first. Only a registered class may be given options, and `zipmap=False` is a habit."""
        from skl2onnx import update_registered_converter

        name, options = f"Hingeline{type(self).__name__}", {"zipmap": [False]}
        update_registered_converter(type(self), name, _set_shapes, _convert, options=options, parser=_parse)

    def onnx_shape_calculator(self) -> Any:
        return _set_shapes

    def onnx_converter(self) -> Any:
        return _convert


def _parse(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    operator = scope.declare_local_operator(f"Hingeline{type(model).__name__}", model)
    operator.inputs = inputs
    for name in "label", "probabilities":
        operator.outputs.append(scope.declare_local_variable(name, inputs[0].type))
    _set_shapes(operator)
    return operator.outputs


def _dtypes(operator: Any) -> tuple[Any, Any]:
    """Of the two outputs."""
    from skl2onnx.common.data_types import DoubleTensorType

    model, is_double = operator.raw_operator, isinstance(operator.inputs[0].type, DoubleTensorType)
    is_whole = get_tags(model).classifier_tags.multi_label or model.classes_.dtype.kind in "biuf"
    return np.int64 if is_whole else np.str_, np.float64 if is_double else np.float32


def _set_shapes(operator: Any) -> None:
    from skl2onnx.common import data_types as types

    model, (label, score) = operator.raw_operator, _dtypes(operator)
    shape = [operator.inputs[0].get_first_dimension(), len(model.classes_)]
    label_type = types.Int64TensorType if label is np.int64 else types.StringTensorType
    operator.outputs[0].type = label_type(shape if get_tags(model).classifier_tags.multi_label else shape[:1])
    score_type = types.DoubleTensorType if score is np.float64 else types.FloatTensorType
    operator.outputs[1].type = score_type(shape)


def _convert(scope: Any, operator: Any, container: Any) -> None:
    from onnx import helper, numpy_helper

    from hingeline.io.onnx_graph import Graph, Value, decisions, dense

    model, (label_type, score_type) = operator.raw_operator, _dtypes(operator)
    graph = Graph([], unique=scope.get_unique_variable_name)
    X = Value(graph, operator.inputs[0].full_name).astype(float)
    found = decisions(model, X @ dense(model.coef_).T + model.intercept_)
    scores = found.get("probabilities", found["scores"])
    if scores is found["scores"] and model.coef_.shape[0] < len(model.classes_):
        scores = scores.apply("Unsqueeze", [1]) * np.array([-1.0, 1.0])
    label = found["label"].astype(np.int64) if label_type is np.int64 else found["label"]
    for tensor in graph.model.graph.initializer:
        values = list(tensor.string_data) or numpy_helper.to_array(tensor).ravel()
        container.add_initializer(tensor.name, tensor.data_type, list(tensor.dims), values)
    results = zip((label, scores.astype(score_type)), operator.outputs, strict=True)
    last = [helper.make_node("Identity", [value.name], [output.full_name]) for value, output in results]
    for node in [*graph.model.graph.node, *last]:
        attributes = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
        name = scope.get_unique_operator_name(node.op_type)
        container.add_node(node.op_type, list(node.input), list(node.output), name=name, **attributes)
