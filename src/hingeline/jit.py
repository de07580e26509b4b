"""The one way in which Hingeline compiles a function.

The logger ``hingeline.jit`` gets an INFO record for each kernel that is not in the cache.
"""

import functools
import gc
import hashlib
import inspect
import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba.extending
from numba.core import cgutils
from numba.core.caching import FunctionCache, NullCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from hingeline.machine_code import Pipeline

Function = TypeVar("Function", bound=Callable[..., Any])

_PATIENCE = 60  # seconds to wait for another process's compiler, which may have been suspended
_ROOT = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from (hingeline[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)

# Sums may be reordered, and so vectorised. Full fastmath would also assume away the infinite bounds.
OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
INLINE_OPTIONS: Any = {
    **OPTIONS,
    "forceinline": True,
    "no_cpython_wrapper": True,
    "_nrt": False,
    "pipeline_class": Pipeline,
}

KERNELS: dict[tuple[str, str], Any] = {}  # by module and name
intrinsic: Callable[[Any], Any] = numba.extending.intrinsic  # its own annotations count the typing context


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code on disk where that is possible."""
    return _compile(function, OPTIONS)


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates no array, and so counts no references: quicker to compile and to run."""
    return _compile(function, {**OPTIONS, "_nrt": False})


def scalar_kernel(function: Function) -> Function:
    """A lean kernel whose sums stay in order. That keeps the compiler from using slow gather instructions."""
    return _compile(function, {**OPTIONS, "fastmath": {"contract"}, "_nrt": False})


def exact_kernel(function: Function) -> Function:
    """A lean kernel that rounds each operation as it is written, which compensated sums rely on."""
    return _compile(function, {**OPTIONS, "fastmath": False, "_nrt": False})


def inline(function: Function) -> Function:
    """A piece of a kernel: called from compiled code only, and merged into its caller by LLVM."""
    options = {"nopython": True, **INLINE_OPTIONS}
    return cast(Function, _Inline(function, {}, options, options.pop("pipeline_class")))


def chosen_by(choose: Callable[..., Callable[..., Any]]) -> Callable[..., Any]:
    """One name for several pieces. ``choose`` picks a plain function by the types of the arguments."""
    piece = functools.cache(inline)

    def typed(typing: Any, *kinds: Any) -> Any:
        callee = numba.typeof(piece(choose(*kinds)))
        inner = typing.resolve_function_type(callee, kinds, {})

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return context.get_function(callee, inner)(builder, cgutils.unpack_tuple(builder, values[0]))

        return inner.return_type(numba.types.StarArgTuple.from_types(inner.args)), generate

    return intrinsic(typed)


class _Inline(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        # One copy serves all narrow integers and all constants.
        return super().get_call_template(tuple(map(_widest, args)), kws)


def _widest(kind: Any) -> Any:
    kind = numba.types.unliteral(kind)
    return numba.int64 if kind in numba.types.integer_domain and kind != numba.uint64 else kind


class _Clock:
    """``time.perf_counter``, except that it stands still while any thread compiles or loads a kernel."""

    def __init__(self) -> None:
        # The seconds left out so far, and the reading while stopped. One tuple, so that readers need no lock.
        self._state: tuple[float, float | None] = (0.0, None)

    def __call__(self) -> float:
        now, (left_out, frozen) = time.perf_counter(), self._state
        return now - left_out if frozen is None else frozen

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """For the holder of Numba's compiler lock only. Blocks may nest."""
        outermost, reading = self._state[1] is None, self()
        try:
            self._state = (0.0, reading)
            yield
        finally:
            if outermost:
                self._state = (time.perf_counter() - reading, None)


clock = _Clock()


class _Cache:
    """Numba's cache on disk, shared between processes. Whatever goes wrong with it only costs a compile."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name, self.locks = f"{function.__module__}.{function.__name__}", ExitStack()
        try:
            self._disk: Any = FunctionCache(function)
        except RuntimeError:  # no writable folder
            self._disk = NullCache()
        self.cache_path, self.flush = self._disk.cache_path, self._disk.flush

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled kernel; or None, with this process's turn to compile it held in ``locks``."""
        if compiled := self._load(signature, context):
            return compiled
        logging.getLogger(__name__).info("Compiling %s", self._name)
        if self.cache_path is None:
            return None
        from filelock import FileLock  # slow to import, and a full cache does without

        with suppress(OSError, NotImplementedError):
            self.locks.enter_context(FileLock(Path(self.cache_path, f"{self._name}.lock"), _PATIENCE))
        return self._load(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that could not be replaced
            self._disk.save_overload(signature, compiled)

    def _load(self, signature: Any, context: Any) -> Any:
        try:
            compiled = self._disk.load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None
        # Numba writes the index first, so after a failed write it can name another signature's file.
        return compiled if compiled and compiled.signature.args == tuple(signature) else None


class _Kernel(CPUDispatcher):
    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        super().__init__(function, *arguments)
        self._cache: Any = _Cache(function)

    def compile(self, sig: Any) -> Any:
        # File locks are taken under the compiler's lock, and from caller to callee, so they cannot deadlock.
        with global_compiler_lock, clock.stopped(), _no_collection(), self._cache.locks:
            return super().compile(sig)


@contextmanager
def _no_collection() -> Iterator[None]:
    """The compiler makes millions of objects, and looking for cycles among them takes a sixth of its time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def _compile(function: Function, options: dict[str, Any]) -> Function:
    # Numba's cache misses a change to an imported callee or constant, so their text goes into the name.
    function.__qualname__ += "_" + _fingerprint(Path(inspect.getfile(function)))
    compiled = _Kernel(function, {}, {"nopython": True, "nogil": True, **options}, Pipeline)
    KERNELS[function.__module__, function.__name__] = compiled
    return cast(Function, compiled)


@functools.cache
def _fingerprint(file: Path) -> str:
    """A digest of a source file and of all Hingeline's files that it imports from, directly or not."""
    files = [file]
    for known in files:
        files += [imported for imported in _imported_files(known) if imported not in files]
    return hashlib.sha256(b"".join(known.read_bytes() for known in files)).hexdigest()[:8]


@functools.cache
def _imported_files(file: Path) -> list[Path]:
    found = set()
    for module, names in _IMPORT.findall(file.read_text(encoding="utf-8")):
        home = _ROOT.joinpath(*module.split("."))
        if home.is_dir():
            submodules = (home / f"{name}.py" for name in re.findall(r"\w+", names))
            found |= {path if path.is_file() else home / "__init__.py" for path in submodules}
        else:
            found.add(home.with_suffix(".py"))
    return sorted(found)
