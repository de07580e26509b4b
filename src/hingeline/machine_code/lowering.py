"""Fewer LLVM instructions for the same program. Every later stage's time is in proportion to them."""

from collections import Counter
from types import SimpleNamespace
from typing import Any

from numba.core import cgutils, ir, types
from numba.core.datamodel import ArgPacker
from numba.core.lowering import Lower


class LeanLowering(Lower):
    """For functions that count no references."""

    def init(self) -> None:
        super().init()
        blocks = self.func_ir.blocks
        counts = Counter(
            each.target.name for block in blocks.values() for each in block.find_insts(ir.Assign)
        )
        first = {each.target.name for each in blocks[min(blocks)].find_insts(ir.Assign)}
        # Arguments, above all, never change, and so need no place on the stack.
        self._constants: dict[str, Any] = {name: None for name in first if counts[name] == 1}

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        if name in self._constants:
            self._constants[name] = value
        else:
            super().storevar(value, name, argidx)

    def loadvar(self, name: str) -> Any:
        return self._constants[name] if name in self._constants else super().loadvar(name)

    def delvar(self, name: str) -> None:
        pass

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        if (address := self._address(value, index)) is None:
            return super().lower_getitem(resty, expr, value, index, signature)
        number = self.typeof(value.name).dtype
        return self.context.cast(
            self.builder, self.context.unpack_value(self.builder, number, address), number, resty
        )

    def lower_setitem(self, target_var: Any, index_var: Any, value_var: Any, signature: Any) -> Any:
        if (address := self._address(target_var, index_var)) is None:
            return super().lower_setitem(target_var, index_var, value_var, signature)
        number = self.typeof(target_var.name).dtype
        return self.context.pack_value(self.builder, number, self._cast_var(value_var, number), address)

    def _address(self, array: Any, index: Any) -> Any:
        """Of one number in a C-ordered array; None for any other indexing."""
        build, kind, index_kind = self.builder, self.typeof(array.name), self.typeof(index.name)
        several = isinstance(index_kind, types.BaseTuple)
        kinds = list(index_kind) if several else [index_kind]
        simple = (
            isinstance(kind, types.Array) and kind.layout == "C" and kind.aligned and kind.ndim == len(kinds)
        )
        if (
            not simple
            or self.context.enable_boundscheck
            or not all(isinstance(k, types.Integer) for k in kinds)
        ):
            return None
        model, value, places = (
            self.context.data_model_manager[kind],
            self.loadvar(array.name),
            self.loadvar(index.name),
        )
        shape, offset = model.get(build, value, "shape"), None
        for axis, each in enumerate(kinds):
            place = self.context.cast(
                build, build.extract_value(places, axis) if several else places, each, types.intp
            )
            length = build.extract_value(shape, axis)
            if each.signed:
                place = build.select(cgutils.is_neg_int(build, place), build.add(place, length), place)
            offset = place if offset is None else build.add(build.mul(offset, length), place)
        return build.gep(model.get(build, value, "data"), [offset])


def whole_tuples(models: Any) -> Any:
    """A ``get_arg_packer`` that passes a named tuple as one value, not as the hundred numbers in it."""

    def lookup(kind: Any) -> Any:
        model = models[kind]
        if not isinstance(kind, types.BaseNamedTuple):
            return model
        return SimpleNamespace(get_argument_type=model.get_value_type, as_argument=_same, from_argument=_same)

    return lambda kinds: ArgPacker(SimpleNamespace(lookup=lookup), kinds)


def _same(_: Any, value: Any) -> Any:
    return value
