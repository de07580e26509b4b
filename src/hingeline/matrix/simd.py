"""Several classes' numbers in one SIMD value, so that a single visit to a sparse row serves them all.

A *panel* holds one line of ``LANES`` float32 numbers for each feature or row. Kernels written with these
operations also take a float64 vector, as a panel of one lane, and panels of float64 for exact sums.
Numba's own vectoriser cannot do this: it will not keep a short array in registers across a loop.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import models, overload, register_model

from hingeline.jit import INLINE_OPTIONS, inline, intrinsic

LANES = 16  # of float32: one cache line
CACHE_LINE = 64


class _LanesType(types.Type):
    def __init__(self, number: Any) -> None:
        super().__init__(name=f"Lanes({number})")
        self.line = ir.VectorType(number, LANES)


_SINGLE, _DOUBLE = _LanesType(ir.FloatType()), _LanesType(ir.DoubleType())


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, lanes_type.line)


def zero_panels(width: int, lines: int, dtype: type = np.float32) -> np.ndarray:
    """Enough panels for lines of this width. Each line starts on a cache line."""
    count = -(-width // LANES)
    size, item = count * lines * LANES, np.dtype(dtype).itemsize
    buffer: np.ndarray = np.zeros(size + CACHE_LINE // item, dtype)
    start = -buffer.ctypes.data % CACHE_LINE // item
    return buffer[start : start + size].reshape(count, lines, LANES)


def to_panels(columns: np.ndarray) -> np.ndarray:
    """Panels in which each row of ``columns`` has a lane."""
    panels = zero_panels(*columns.shape)
    for panel, first in zip(panels, range(0, len(columns), LANES), strict=True):
        panel[:, : len(columns) - first] = columns[first : first + LANES].T
    return panels


def from_panels(panels: np.ndarray, width: int) -> np.ndarray:
    return panels.transpose(0, 2, 1).reshape(-1, panels.shape[1])[:width].astype(np.float64, order="C")


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any]:
    panel, index = signature.args[:2]
    array = context.make_array(panel)(context, builder, arguments[0])
    place = [context.cast(builder, arguments[1], index, types.intp)]
    line = context.get_value_type(_line_type(panel))
    if panel.ndim == 2:  # the compiler should know the length of a line
        start = builder.gep(array.data, [builder.mul(place[0], cgutils.intp_t(LANES))], inbounds=True)
    else:
        start = cgutils.get_item_pointer(context, builder, panel, array, place)
    return builder.bitcast(start, line.as_pointer()), line


def _line_type(panel: Any) -> Any:
    lines = {(2, types.float32): _SINGLE, (2, types.float64): _DOUBLE, (1, types.float64): types.float64}
    return lines[panel.ndim, panel.dtype]


@intrinsic
def load(_: Any, panel: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, line = _address(context, builder, signature, arguments)
        return builder.load(address, typ=line, align=4)

    return _line_type(panel)(panel, index), generate


@intrinsic
def store(_: Any, panel: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, line = _address(context, builder, signature, arguments)
        builder.store(builder.fptrunc(arguments[2], line), address, align=4)

    return types.void(panel, index, value if value == _DOUBLE else _line_type(panel)), generate


@intrinsic
def zeros_for(_: Any, panel: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return _line_type(panel)(panel), generate


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start fetching ``array.flat[offset]``. An address may stand for the array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        if isinstance(array, types.Integer):
            data = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        else:
            data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], shape)
        read, keep_close, is_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(hint, [address, read, keep_close, is_data])

    return types.void(array, types.intp), generate


@intrinsic
def widened(_: Any, value: Any) -> Any:
    """The same lanes in float64."""
    return _DOUBLE(value), lambda context, builder, _, values: _spread(builder, values[0], _DOUBLE.line)


def _spread(builder: Any, value: Any, line: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return builder.fpext(value, line)  # llvmlite skips a cast to the same type
    value = builder.fptrunc(value, line.element)
    first = builder.insert_element(ir.Constant(line, None), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(cgutils.int32_t, LANES), None))


def _lanewise(build: Callable[[Any, Any, Any], Any]) -> Any:
    """An operation on two values, of which a lone number stands in every lane."""

    def operation(_: Any, left: Any, right: Any) -> Any:
        operands = [side if side in (_SINGLE, _DOUBLE) else types.float64 for side in (left, right)]
        wide = _DOUBLE if _DOUBLE in operands else _SINGLE if _SINGLE in operands else None

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return build(
                builder, *(_spread(builder, each, wide.line) if wide else each for each in arguments)
            )

        return (wide or types.float64)(*operands), generate

    return intrinsic(operation)


def _across(build: Callable[[Any, Any, Any], Any]) -> Any:
    """Fold the lanes into one number, half against half."""

    def operation(_: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            folded = arguments[0]
            if value not in (_SINGLE, _DOUBLE):
                return folded
            while (half := folded.type.count // 2) > 0:
                masks = (
                    ir.Constant(ir.VectorType(cgutils.int32_t, half), [*range(at, at + half)])
                    for at in (0, half)
                )
                folded = build(builder, *(builder.shuffle_vector(folded, folded, mask) for mask in masks))
            return builder.fpext(builder.extract_element(folded, cgutils.int32_t(0)), ir.DoubleType())

        return types.float64(value), generate

    return intrinsic(operation)


def _arithmetic(instruction: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, left, right: getattr(builder, instruction)(
        left, right, flags=("contract", "reassoc")
    )


def _choice(comparison: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, left, right: builder.select(
        builder.fcmp_ordered(comparison, left, right), left, right
    )


def _define(symbol: Any, instruction: str) -> None:
    operation = _lanewise(_arithmetic(instruction))

    @overload(symbol, jit_options=INLINE_OPTIONS)
    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba wants the lambda's very signature
        return (lambda left, right: operation(left, right)) if {_SINGLE, _DOUBLE} & {left, right} else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
lesser, greater = _lanewise(_choice("<")), _lanewise(_choice(">"))
ratio = _lanewise(_arithmetic("fdiv"))
total, largest = _across(_arithmetic("fadd")), _across(_choice(">"))


@inline
def magnitude(value: Any) -> Any:
    return greater(value, 0.0 - value)


@inline
def shrunk(value: Any, threshold: float) -> Any:
    return value - lesser(greater(value, -threshold), threshold)
