"""LLVM code that reads one stored number as a float64. Numba itself knows no 16-bit floats."""

from string import ascii_lowercase
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types

from hingeline.jit import intrinsic

DOUBLE, FLOAT, WORD = ir.DoubleType(), ir.FloatType(), ir.IntType(64)
_INT = ir.IntType(32)
_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FORMATS = ["float64", "float32", "float16", "bfloat16", *_INTEGERS]
BITS = np.array([int(name.lstrip(ascii_lowercase)) for name in FORMATS])


def format_name(dtype: np.dtype) -> str | None:
    """Its name in ``FORMATS``, if it can be read in place."""
    name = "uint8" if dtype.kind == "b" else dtype.name
    return name if name in FORMATS and dtype.isnative else None


@intrinsic
def bits_of(_: Any, value: Any) -> Any:
    return types.int64(types.float64), lambda context, builder, _, values: builder.bitcast(values[0], WORD)


@intrinsic
def from_bits(_: Any, bits: Any) -> Any:
    return types.float64(types.int64), lambda context, builder, _, values: builder.bitcast(values[0], DOUBLE)


def widened(context: Any, builder: Any, stored: Any, twin: Any) -> Any:
    """A float; or the bits of a float16 or uint8, which with ``twin`` are a bfloat16 or int8."""
    if stored.type == ir.IntType(8):
        offset = builder.shl(builder.zext(twin, _INT), _INT(7))
        return builder.sitofp(builder.sub(builder.xor(builder.zext(stored, _INT), offset), offset), DOUBLE)
    if stored.type == ir.IntType(16):
        brain = builder.bitcast(builder.shl(builder.zext(stored, _INT), _INT(16)), FLOAT)
        stored = builder.select(twin, brain, _half(context, builder, stored))
    return builder.fpext(stored, DOUBLE)


def _half(context: Any, builder: Any, bits: Any) -> Any:
    machine, _, features = context.codegen().magic_tuple()
    if "+f16c" in features or machine.startswith(("arm64", "aarch64")):
        return builder.fpext(builder.bitcast(bits, ir.HalfType()), FLOAT)
    # Elsewhere LLVM would call a library that Numba does not link. So move the fields, and mend the bias.
    moved = builder.and_(builder.shl(builder.sext(bits, _INT), _INT(13)), _INT(0x8FFFE000 - 2**32))
    finite = builder.icmp_unsigned("!=", builder.and_(bits, bits.type(0x7C00)), bits.type(0x7C00))
    moved = builder.select(finite, moved, builder.or_(moved, _INT(0x7F800000)))
    return builder.fmul(builder.bitcast(moved, FLOAT), FLOAT(2.0**112))


def read(context: Any, builder: Any, address: Any, code: Any) -> Any:
    """The number at an address, in ``FORMATS[code]``. Only the two commonest formats are inlined."""
    done, found = builder.append_basic_block(), []
    for number, name in enumerate(FORMATS[:2]):
        matched, unmatched = builder.append_basic_block(), builder.append_basic_block()
        builder.cbranch(builder.icmp_unsigned("==", code, WORD(number)), matched, unmatched)
        builder.position_at_end(matched)
        found.append((_load(context, builder, address, name), matched))
        builder.branch(done)
        builder.position_at_end(unmatched)
    found.append((builder.call(_any_format(context, builder.module), [address, code]), builder.block))
    return merged(builder, done, found)


def merged(builder: Any, done: Any, found: list[tuple[Any, Any]]) -> Any:
    """Go on in the block ``done``, with whichever of these values was found on the way there."""
    builder.branch(done)
    builder.position_at_end(done)
    result = builder.phi(DOUBLE)
    for value, block in found:
        result.add_incoming(value, block)
    return result


def _any_format(context: Any, module: Any) -> Any:
    if "hingeline_read" not in module.globals:
        function = ir.Function(module, ir.FunctionType(DOUBLE, [WORD, WORD]), "hingeline_read")
        function.linkage = "linkonce_odr"
        for attribute in ("noinline", "nounwind", "readonly"):
            function.attributes.add(attribute)
        start, *cases = (function.append_basic_block() for _ in range(1 + len(FORMATS)))
        switch = ir.IRBuilder(start).switch(function.args[1], cases[0])
        for number, (name, case) in enumerate(zip(FORMATS, cases, strict=True)):
            switch.add_case(WORD(number), case)
            builder = ir.IRBuilder(case)
            builder.ret(_load(context, builder, function.args[0], name))
    return module.globals["hingeline_read"]


def _load(context: Any, builder: Any, address: Any, name: str) -> Any:
    kind = {"float64": DOUBLE, "float32": FLOAT}.get(name) or ir.IntType(int(BITS[FORMATS.index(name)]))
    stored = builder.load(builder.inttoptr(address, kind.as_pointer()), typ=kind, align=1)
    if name in _INTEGERS:
        return (builder.uitofp if name[0] == "u" else builder.sitofp)(stored, DOUBLE)
    return widened(context, builder, stored, ir.IntType(1)(name == "bfloat16"))
