"""The three ways in which X is stored, and how a kernel reads one entry of it.

A kernel reads row ``i`` as ``for p in range(*span(X, i)): column(X, p), entry(X, i, p)``. Entries come out
as ``(stored - shift[column]) * factor[column]`` unless ``X.plain``, so standardising never copies X.
Where ``X.limit`` is not empty, an entry stored beyond its column's limit is also multiplied by
``X.moderation[i]`` (problem/outliers.py).

The three operations are written in LLVM code: as Numba functions, each would cost a compile of its own.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.core import types

from hingeline.jit import intrinsic
from hingeline.matrix.number_formats import DOUBLE, WORD, merged, read, widened

_NONE = np.empty(0)


class Dense(NamedTuple):
    values: np.ndarray  # C-ordered: float64, float32, or the bits of narrower numbers as uint16 or uint8
    twin: bool = False  # whether those are bfloat16 or int8, rather than float16 or uint8
    plain: bool = True
    shift: np.ndarray = _NONE
    factor: np.ndarray = _NONE
    limit: np.ndarray = _NONE
    moderation: np.ndarray = _NONE


class Csr(NamedTuple):
    values: np.ndarray
    indices: np.ndarray  # uint32: unsigned indices spare Numba's wraparound test
    indptr: np.ndarray  # uint64
    plain: bool = True
    shift: np.ndarray = _NONE  # zero unless every row stores the column
    factor: np.ndarray = _NONE
    limit: np.ndarray = _NONE
    moderation: np.ndarray = _NONE


class Scattered(NamedTuple):
    """Dense rows whose entries lie apart, as in matrix/columns.py. Some may be held in a quicker copy."""

    values: np.ndarray  # that copy, in float64
    places: np.ndarray  # int32: each row's line of the copy, or ``~chunk`` if it has none
    layout: np.ndarray
    plain: bool = True
    shift: np.ndarray = _NONE
    factor: np.ndarray = _NONE
    limit: np.ndarray = _NONE
    moderation: np.ndarray = _NONE


Storage = Dense | Csr | Scattered


class _Reader:
    """Writes the instructions that read a storage."""

    def __init__(self, context: Any, builder: Any, storage_type: Any, storage: Any) -> None:
        self.context, self.builder, self.kind = context, builder, storage_type.instance_class
        self._type, self._storage = storage_type, storage

    def field(self, name: str, part: str | None = None) -> Any:
        place, models = self._type.fields.index(name), self.context.data_model_manager
        value = self.builder.extract_value(self._storage, place)
        return value if part is None else models[self._type[place]].get(self.builder, value, part)

    def item(self, name: str, offset: Any) -> Any:
        value = self.builder.load(self.builder.gep(self.field(name, "data"), [offset], inbounds=True))
        value.set_metadata("invariant.load", self.builder.module.add_metadata([]))  # no kernel changes X
        return value

    def width(self) -> Any:
        return self.builder.extract_value(self.field("values", "shape"), 1)

    def span(self, i: Any) -> Any:
        ends = [WORD(0), self.width()] if self.kind is not Csr else []
        ends = ends or [self.item("indptr", row) for row in (i, self.builder.add(i, WORD(1)))]
        return self.context.make_tuple(self.builder, types.UniTuple(types.uint64, 2), ends)

    def column(self, p: Any) -> Any:
        return self.builder.zext(self.item("indices", p), WORD) if self.kind is Csr else p

    def entry(self, i: Any, p: Any) -> Any:
        """LLVM takes both branches out of the loops, so a plain X pays for neither."""
        build, stored = self.builder, self._stored(i, p)
        before = build.block
        changed, limited, done = (build.append_basic_block() for _ in range(3))
        build.cbranch(self.field("plain"), done, changed)
        build.position_at_end(changed)
        j = self.column(p)
        scaled = build.fmul(build.fsub(stored, self.item("shift", j)), self.item("factor", j))
        build.cbranch(build.icmp_unsigned("==", self.field("limit", "nitems"), WORD(0)), done, limited)
        build.position_at_end(limited)
        size = build.call(build.module.declare_intrinsic("llvm.fabs", [DOUBLE]), [stored])
        beyond = build.fcmp_ordered(">", size, self.item("limit", j))
        moderated = build.fmul(scaled, build.select(beyond, self.item("moderation", i), DOUBLE(1)))
        return merged(build, done, [(stored, before), (scaled, changed), (moderated, limited)])

    def _stored(self, i: Any, p: Any) -> Any:
        build = self.builder
        if self.kind is Csr:
            return build.fpext(self.item("values", p), DOUBLE)
        if self.kind is Dense:
            return widened(self.context, build, self.item("values", self._cell(i, p)), self.field("twin"))
        place = build.sext(self.item("places", i), WORD)
        held, apart, done = (build.append_basic_block() for _ in range(3))
        build.cbranch(build.icmp_signed(">=", place, WORD(0)), held, apart)
        build.position_at_end(held)
        copied = self.item("values", self._cell(place, p))
        build.branch(done)
        build.position_at_end(apart)
        line = build.mul(self._cell(build.not_(place), p), WORD(3))
        address, stride, code = (self.item("layout", build.add(line, WORD(k))) for k in range(3))
        found = read(self.context, build, build.add(address, build.mul(stride, i)), code)
        return merged(build, done, [(copied, held), (found, build.block)])

    def _cell(self, i: Any, p: Any) -> Any:
        return self.builder.add(self.builder.mul(i, self.width()), p)


def _generator(method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, arguments: method(
        _Reader(context, builder, signature.args[0], arguments[0]), *arguments[1:]
    )


@intrinsic
def span(_: Any, X: Any, i: Any) -> Any:
    return types.UniTuple(types.uint64, 2)(X, types.int64), _generator(_Reader.span)


@intrinsic
def column(_: Any, X: Any, p: Any) -> Any:
    return types.uint64(X, types.uint64), _generator(_Reader.column)


@intrinsic
def entry(_: Any, X: Any, i: Any, p: Any) -> Any:
    return types.float64(X, types.int64, types.uint64), _generator(_Reader.entry)
