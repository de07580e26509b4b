"""The compiler's passes."""

import operator
from typing import Any

from numba.core import ir, types
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.typed_passes import NativeLowering
from numba.core.untyped_passes import IRProcessing
from numba.extending import intrinsic

from hingeline.machine_code.libraries import Kernel, Piece
from hingeline.machine_code.lowering import LeanLowering, whole_tuples


class Pipeline(Compiler):
    def define_pipelines(self) -> Any:
        state, context = self.state, self.state.targetctx
        library = Piece if state.flags.no_cpython_wrapper else Kernel
        state.library = library(context.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        context.get_arg_packer = whole_tuples(context.data_model_manager)  # the context is this compile's own
        (manager,) = super().define_pipelines()
        manager.add_pass_after(_CheaperBuiltins, IRProcessing)
        if not state.flags.nrt:
            manager.passes = [
                (_Lowering if each is NativeLowering else each, name) for each, name in manager.passes
            ]
        manager.finalize()
        return [manager]


def _choice(comparison: Any) -> Any:
    def choose(typing: Any, first: Any, second: Any) -> Any:
        kind = typing.unify_types(types.unliteral(first), types.unliteral(second))

        def generate(context: Any, builder: Any, _: Any, pair: Any) -> Any:
            beats = context.get_function(comparison, types.boolean(kind, kind))
            return builder.select(beats(builder, pair[::-1]), pair[1], pair[0])

        return kind(kind, kind), generate

    return intrinsic(choose)


_CHEAPER = {"min": _choice(operator.lt), "max": _choice(operator.gt), "int": types.int64}


@register_pass(mutates_CFG=False, analysis_only=False)
class _CheaperBuiltins(FunctionPass):
    """Numba compiles a function for each use of these on new types. Our min and max take just two numbers."""

    _name = "hingeline_builtins"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                if isinstance(name := assignment.value, ir.Global):
                    name.value = _CHEAPER.get(name.name, name.value)
        return True


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name = "hingeline_lowering"
    lowering_class: Any = LeanLowering
