"""How the kernels are compiled and cached. No other module touches Numba's internals."""

import inspect
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import current_thread, main_thread
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite.binding import Linkage, add_symbol
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import get_cython_function_address, intrinsic, overload

from bayesreg.errors import announce
from bayesreg.threads import in_workers, stop_if_cancelled


class _UnoptimisedLibrary(JITCodeLibrary):
    """A kernel's IR, which is optimised and assembled only as part of an entry point."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """Without machine code there is nowhere to put a function's environment."""
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen


class _KernelCompiler(Compiler):
    """Numba would optimise and assemble every callee again at each level above it.

    Doing so once cuts the Gibbs engine's compilation by a quarter, and its small sweeps by a third.
    """

    def __init__(self, *arguments: Any) -> None:
        stop_if_cancelled()
        super().__init__(*arguments)
        self.state.library = _UnoptimisedLibrary(self.state.targetctx.codegen(), "kernel")


class _PrivateLibrary(JITCodeLibrary):
    """An entry point with its own copy of each callee.

    Shared symbols would bind to whichever copy was loaded first, whose sums may be ordered
    differently, and then the draws would depend on what was in the cache.
    """

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class _EntryCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        stop_if_cancelled()
        super().__init__(*arguments)
        self.state.library = _PrivateLibrary(self.state.targetctx.codegen(), "entry point")
        self.state.library.enable_object_caching()


_COMMON = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_REORDER = {"reassoc", "contract"}

# For functions that only compiled code calls. The cache of their `entry_point` holds them too.
# They may not allocate, since reference counting would cost more than arithmetic on short columns.
_BARE = _COMMON | {"_nrt": False, "no_cpython_wrapper": True, "pipeline_class": _KernelCompiler}
kernel = numba.njit(**_BARE)
helper = numba.njit(fastmath=_REORDER, **_BARE)
vectorised = numba.njit(fastmath=_REORDER | {"nsz"}, **_BARE)
# For a large function with one caller.
inlined = numba.njit(inline="always", **_BARE)


def entry_point(
    *, reorder: bool = False, allocates: bool = True, from_python: bool = True
) -> Callable[[Any], Any]:
    """Compile a function that Python calls, and cache it if any cache folder is writable.

    `reorder` lets the compiler reassociate floating-point sums, and so vectorise them.
    """

    def decorate(function: Any) -> Any:
        options = _COMMON | {"fastmath": reorder and _REORDER, "_nrt": allocates}
        options |= {"no_cpython_wrapper": not from_python, "pipeline_class": _EntryCompiler}
        dispatcher = numba.njit(**options)(function)
        with suppress(RuntimeError):  # Numba's "no locator available"
            dispatcher._cache = _Cache(function)
        dispatcher.compile = partial(_off_main_thread, dispatcher.compile)
        return dispatcher

    return decorate


def _off_main_thread(compile_for: Callable[[Any], Any], signature: Any) -> Any:
    """Compile where Ctrl-C is never raised, since LLVM's callbacks into Python would swallow it."""
    # If this thread is compiling already, a worker would wait for its lock for ever.
    if global_compiler_lock.is_locked() or current_thread() is not main_thread():
        return compile_for(signature)
    return in_workers(compile_for, [signature])[0]


# A function that is compiled and cached on its own, and so only if a model uses it. Compiled code
# reaches it by `call(address_of(...), arguments)`. It returns nothing.
routine = entry_point(allocates=False, from_python=False)


def address_of(routines: Iterable[Any], arguments: tuple[Any, ...]) -> list[int]:
    """Return where each routine's code is for arguments of these types, compiling it if need be."""
    types, addresses = tuple(map(numba.typeof, arguments)), []
    for each in routines:
        each.compile(types)
        result = each.overloads[types]
        addresses.append(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))
    return addresses


@intrinsic
def call(_: Any, address: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = context.call_conv.get_function_type(numba.none, arguments.types)
        function = builder.inttoptr(values[0], kind.as_pointer())
        each = [builder.extract_value(values[1], i) for i in range(len(arguments))]
        context.call_conv.call_function(builder, function, numba.none, arguments.types, each)
        return context.get_dummy_value()

    return numba.none(address, arguments), generate


@intrinsic
def reinterpreted(_: Any, value: Any) -> Any:
    """Return the bits of a float64 as an int64, or the reverse."""
    kind = numba.int64 if value == numba.float64 else numba.float64
    return kind(value), lambda context, builder, _, x: builder.bitcast(
        x[0], context.get_value_type(kind)
    )


def instead_of(general: Any, kind: type) -> Callable[[Any], Any]:
    """Make one kernel of two: this if the first argument is a `kind` of named tuple."""

    def decorate(special: Any) -> Any:
        def either(*arguments: Any) -> Any:
            return (special if isinstance(arguments[0], kind) else general)(*arguments)

        @overload(either, jit_options=_BARE | {"fastmath": _REORDER | {"nsz"}}, strict=False)
        def _choose(*types: Any) -> Any:
            return special if getattr(types[0], "instance_class", None) is kind else general

        return either

    return decorate


def scipy_routine(library: str, name: str, arguments: int) -> Any:
    """A routine of SciPy's "blas" or "lapack", linked by name so that its callers can be cached."""
    symbol = f"bayesreg_{name}"
    add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return numba.types.ExternalFunction(symbol, numba.void(*[numba.uintp] * arguments))


class _Cache(FunctionCache):
    """A cache whose failure, from a damaged file or a full disk, costs only a compilation."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        # Numba overlooks changes in other files, such as those of the function's callees.
        sources = [Path(__file__), *sorted(Path(inspect.getfile(function)).parent.glob("*.py"))]
        self._sources = zlib.crc32(b"".join(path.read_bytes() for path in sources))

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return super()._index_key(sig, codegen), self._sources

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if (loaded := self._or_forget(super().load_overload, sig, target_context)) is None:
            announce("Compiling numerical code for this machine. Later runs will find it cached.")
        return loaded

    def save_overload(self, sig: Any, data: Any) -> None:
        self._or_forget(super().save_overload, sig, data)

    def _or_forget(self, step: Callable[..., Any], *arguments: Any) -> Any:
        """Empty the index after a failure, since it may be unreadable or name a stale file."""
        try:
            return step(*arguments)
        except Warning:
            raise
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()
            return None
