"""The one way in which Hingeline compiles a function."""

import functools
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, and so vectorised. Full fastmath would also assume away the infinite bounds.
OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
INLINE_OPTIONS: Any = {**OPTIONS, "forceinline": True, "no_cpython_wrapper": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code on disk where that is possible."""
    return _compile(function, OPTIONS)


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates no array, and so counts no references: quicker to compile and to run."""
    return _compile(function, {**OPTIONS, "_nrt": False})


def scalar_kernel(function: Function) -> Function:
    """A lean kernel whose sums stay in order. That keeps the compiler from using slow gather instructions."""
    return _compile(function, {**OPTIONS, "fastmath": {"contract"}, "_nrt": False})


def inline(function: Function) -> Function:
    """A piece of a kernel: called from compiled code only, and merged into its caller by LLVM."""
    return cast(Function, numba.njit(**INLINE_OPTIONS)(function))


def _compile(function: Function, options: dict[str, Any]) -> Function:
    # Numba's cache misses a change to a callee in another file, so the callees' text goes into the name.
    function.__qualname__ += "_" + _fingerprint(function.__module__)
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **options)(function))
    except RuntimeError:  # no writable cache folder
        return cast(Function, numba.njit(nogil=True, **options)(function))


@functools.cache
def _fingerprint(module_name: str) -> str:
    """A digest of a module's source and of every Hingeline module that it imports a name from."""
    module = sys.modules[module_name]
    homes = {getattr(value, "__module__", None) or "" for value in vars(module).values()}
    callees = sorted(home for home in homes - {module_name} if home.startswith("hingeline."))
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    digest.update("".join(map(_fingerprint, callees)).encode())
    return digest.hexdigest()[:8]
