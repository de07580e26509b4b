"""A model as an ONNX graph, in float64, from the user's columns to labels, scores and probabilities."""

import itertools
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

import hingeline
from hingeline.estimators.parts import Parts
from hingeline.io.names import PLAIN_NUMBER, listing

if TYPE_CHECKING:
    from hingeline.tables.encoder import Encoder

# Old enough for any runtime in use. The second set holds LabelEncoder.
_OPSETS, _IR_VERSION = {"": 13, "ai.onnx.ml": 2}, 7
_MOST_BYTES = 2**31 - 1  # of one protocol buffer
_ROWS = "rows"


class _Graph:
    """Collects nodes. Values go by name, and arrays that are passed as inputs become constants."""

    def __init__(self, input_names: list[str]) -> None:
        self.model = ModelProto()
        self._graph, self._taken, self._numbers = self.model.graph, set(input_names), itertools.count()

    def input(self, name: str, kind: int, *width: int) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, kind, [_ROWS, *width]))
        return name

    def output(self, name: str, value: str, kind: int, *width: int) -> None:
        name = self._free(name)
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, kind, [_ROWS, *width]))

    def apply(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = self._free(f"{operator}_{next(self._numbers)}")
        self._graph.node.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def _constant(self, value: Any) -> str:
        name = self._free(f"constant_{next(self._numbers)}")
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _free(self, name: str) -> str:
        """The inputs are named after the user's columns, which may be called anything."""
        return self._free(f"{name}_") if name in self._taken else name


def write(model: Parts, path: Path) -> None:
    estimator, encoder = model.estimator, model.encoder
    if estimator.coef_.nbytes > _MOST_BYTES:
        _refuse("its weights pass the 2 GB that one file can hold")
    graph = _Graph([column.name for column in encoder.columns] if encoder else [])
    if encoder is None:
        X = graph.input("X", TensorProto.DOUBLE, estimator.coef_.shape[1])
        terms = [graph.apply("MatMul", X, estimator.coef_.T)]
    else:
        terms = _table_terms(graph, encoder, estimator.coef_.T)
    _outputs(graph, estimator, graph.apply("Sum", *terms, estimator.intercept_))

    proto = graph.model
    proto.graph.name, proto.ir_version = "linear_svm", _IR_VERSION
    proto.producer_name, proto.producer_version = "hingeline", hingeline.__version__
    domains = {node.domain for node in proto.graph.node}
    proto.opset_import.extend(helper.make_opsetid(*opset) for opset in _OPSETS.items() if opset[0] in domains)
    about = {"classes": model.class_names, "features": None if encoder else model.feature_names}
    helper.set_model_props(proto, {key: json.dumps(names) for key, names in about.items() if names})
    path.write_bytes(proto.SerializeToString())


def _outputs(graph: _Graph, estimator: Any, scores: str) -> None:
    classes = estimator.classes_
    labels = classes if classes.dtype.kind in "biuf" else np.array(list(map(str, classes)), dtype=object)
    # With two classes the first scores 0. ArgMax takes the first of equals, as `predict` does.
    per_class = graph.apply("Pad", scores, [0, 1, 0, 0]) if len(classes) == 2 else scores
    label = graph.apply("Gather", labels, graph.apply("ArgMax", per_class, axis=1, keepdims=0))
    graph.output("label", label, helper.np_dtype_to_tensor_dtype(labels.dtype))
    if len(classes) == 2:
        graph.output("scores", graph.apply("Squeeze", scores, [1]), TensorProto.DOUBLE)
    else:
        graph.output("scores", scores, TensorProto.DOUBLE, len(classes))
    if hasattr(estimator, "predict_proba"):
        logits = graph.apply("Div", per_class, float(estimator.temperature_))
        graph.output(
            "probabilities", graph.apply("Softmax", logits, axis=1), TensorProto.DOUBLE, len(classes)
        )


def _table_terms(graph: _Graph, encoder: "Encoder", weights: np.ndarray) -> list[str]:
    """Each column's share of the scores."""
    if unfit := [column.name for column in encoder.columns if column.kind not in _TERMS]:
        _refuse(f"ONNX cannot parse dates or cut text into runs of characters, as {listing(unfit, 5)} need")
    ends = np.cumsum([column.width for column in encoder.columns])
    blocks = zip(encoder.columns, np.split(weights, ends[:-1]), strict=True)
    return [_TERMS[column.kind](graph, column, block, encoder.missing) for column, block in blocks]


def _number(graph: _Graph, column: Any, weights: np.ndarray, missing: tuple[str, ...]) -> str:
    values = graph.apply("Unsqueeze", graph.input(column.name, TensorProto.DOUBLE), [1])
    empty = graph.apply("IsNaN", values)
    for mark in filter(PLAIN_NUMBER.fullmatch, (mark.replace(column.decimal, ".") for mark in missing)):
        empty = graph.apply("Or", empty, graph.apply("Equal", values, float(mark)))
    centred = graph.apply("Where", empty, 0.0, graph.apply("Sub", values, float(column.mean)))
    return graph.apply("MatMul", centred, weights / column.scale)


def _embedding(graph: _Graph, column: Any, weights: np.ndarray, _: tuple[str, ...]) -> str:
    return graph.apply("MatMul", graph.input(column.name, TensorProto.DOUBLE, column.width), weights)


def _category(graph: _Graph, column: Any, weights: np.ndarray, missing: tuple[str, ...]) -> str:
    """A one-hot product is a look-up. An unseen value gives -1, which is a last row of zeros."""
    spellings, codes = _spellings(column, missing)
    values = graph.input(column.name, TensorProto.STRING)
    rows = graph.apply(
        "LabelEncoder",
        values,
        domain="ai.onnx.ml",
        keys_strings=spellings,
        values_int64s=codes,
        default_int64=-1,
    )
    return graph.apply("Gather", np.pad(weights, ((0, 1), (0, 0))), rows)


def _spellings(column: Any, missing: tuple[str, ...]) -> tuple[list[str], list[int]]:
    """ONNX matches text exactly, so the usual spellings are listed, each with the model's level for it."""
    import pyarrow  # only tables need Arrow

    from hingeline.io.batch import Batch
    from hingeline.tables.spellings import MISSING

    cases = (str, str.lower, str.upper, str.title, str.capitalize)
    spellings = sorted({case(level) for level in column.levels for case in cases} | {"", *MISSING, *missing})
    batch = Batch.of(pyarrow.table({column.name: spellings}), "the model", np.arange(len(spellings)))
    return spellings, column.codes(batch.without(missing)).tolist()


_TERMS = {"number": _number, "embedding": _embedding, "category": _category}


def _refuse(reason: str) -> NoReturn:
    raise ValueError(f"This model cannot be exported to ONNX: {reason}. Nothing was written.")
