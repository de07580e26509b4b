"""An ONNX graph under construction, whose values do arithmetic like arrays."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partialmethod
from typing import Any

import numpy as np
from onnx import ModelProto, helper, numpy_helper
from scipy.sparse import issparse

_ROWS = "rows"


@dataclass(frozen=True)
class Value:
    graph: "Graph"
    name: str

    def apply(self, operator: str, *others: Any, **attributes: Any) -> "Value":
        return self.graph.apply(operator, self, *others, **attributes)

    def astype(self, dtype: Any) -> "Value":
        return self.apply("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    __add__, __sub__ = partialmethod(apply, "Add"), partialmethod(apply, "Sub")
    __mul__, __matmul__ = partialmethod(apply, "Mul"), partialmethod(apply, "MatMul")
    __truediv__ = __floordiv__ = partialmethod(apply, "Div")  # on integers it rounds towards 0
    __mod__, __or__ = partialmethod(apply, "Mod"), partialmethod(apply, "Or")


class Graph:
    """Collects nodes. Arrays and numbers that are passed as inputs become constants."""

    def __init__(self, input_names: list[str], unique: Callable[[str], str] = str) -> None:
        self._unique = unique  # for a graph that joins another
        self.model = ModelProto()
        self._graph, self._taken, self._numbers = self.model.graph, set(input_names), itertools.count()

    def input(self, name: str, dtype: Any, *width: int) -> Value:
        self._graph.input.append(_declared(name, dtype, width))
        return Value(self, name)

    def output(self, name: str, value: Value, dtype: Any, *width: int) -> None:
        name = self._free(name)
        self._graph.node.append(helper.make_node("Identity", [value.name], [name]))
        self._graph.output.append(_declared(name, dtype, width))

    def apply(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        names = [value.name if isinstance(value, Value) else self._constant(value) for value in inputs]
        result = self._free(f"{operator}_{next(self._numbers)}")
        self._graph.node.append(helper.make_node(operator, names, [result], **attributes))
        return Value(self, result)

    def _constant(self, value: Any) -> str:
        name = self._free(f"constant_{next(self._numbers)}")
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _free(self, name: str) -> str:
        """The inputs are named after the user's columns, which may be called anything."""
        return self._free(f"{name}_") if name in self._taken else self._unique(name)


def dense(weights: Any) -> np.ndarray:
    if 8 * np.prod(weights.shape) >= 2**31:
        raise NotImplementedError("its weights pass the 2 GB that one file can hold")
    return np.asarray(weights.toarray() if issparse(weights) else weights)


def label_values(classes: np.ndarray) -> np.ndarray:
    return classes if classes.dtype.kind in "biuf" else np.array(list(map(str, classes)), dtype=object)


def decisions(model: Any, scores: Value) -> dict[str, Value]:
    """The export of `predict`, `decision_function` and any `predict_proba`, given rows by rows of `coef_`."""
    graph, threshold, found = scores.graph, getattr(model, "threshold_", 0.0), {"scores": scores}
    if is_multilabel := model.__sklearn_tags__().classifier_tags.multi_label:
        label = scores.apply("Greater", threshold).astype(np.int64)
    elif len(model.classes_) == 2:  # the first class scores 0
        found["scores"], scores = scores.apply("Squeeze", [1]), scores.apply("Pad", [0, 1, 0, 0])
        second = found["scores"].apply("Greater", float(threshold)).astype(np.int64)
        label = graph.apply("Gather", label_values(model.classes_), second)
    else:  # ArgMax takes the first of equals, as `predict` does
        best = scores.apply("ArgMax", axis=1, keepdims=0)
        label = graph.apply("Gather", label_values(model.classes_), best)
    if hasattr(model, "predict_proba"):
        logits = scores / np.asarray(model.temperature_, float)
        found["probabilities"] = logits.apply("Sigmoid") if is_multilabel else logits.apply("Softmax", axis=1)
    return {"label": label} | found


def _declared(name: str, dtype: Any, width: tuple[int, ...]) -> Any:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, [_ROWS, *width])
