"""Optimise a kernel once. Numba does so three times, and for each piece that is only ever inlined too.

These methods only leave work out, so a Numba that stops calling them is slower but still right.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary


class _Library(JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout


class Piece(_Library):
    """Stays LLVM code until a kernel takes it in."""

    codegen: Any = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class Kernel(_Library):
    def add_ir_module(self, ir_module: Any) -> None:
        if ir_module.name == "wrapper":  # it only calls Python's C API
            for function in ir_module.functions:
                if not function.is_declaration:
                    function.attributes.add("noinline")
                    function.attributes.add("optnone")
        super().add_ir_module(ir_module)

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)
