"""How the kernels are compiled and cached. No other module touches Numba's internals."""

import inspect
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite.binding import add_symbol
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import get_cython_function_address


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
        super().__init__(*arguments)
        self.state.library = _UnoptimisedLibrary(self.state.targetctx.codegen(), "kernel")


_COMMON = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_REORDER = {"reassoc", "contract"}

# For functions that only compiled code calls. The cache of their `entry_point` holds them too.
helper = numba.njit(fastmath=_REORDER, **_COMMON)
# These may not allocate, since reference counting would cost more than arithmetic on short columns.
_BARE = _COMMON | {"_nrt": False, "no_cpython_wrapper": True, "pipeline_class": _KernelCompiler}
kernel = numba.njit(**_BARE)
vectorised = numba.njit(fastmath=_REORDER | {"nsz"}, **_BARE)
# For a large function with one caller.
inlined = numba.njit(inline="always", **_BARE)


def entry_point(*, reorder: bool = False, allocates: bool = True) -> Callable[[Any], Any]:
    """Compile a function that Python calls, and cache it if any cache folder is writable.

    `reorder` lets the compiler reassociate floating-point sums, and so vectorise them.
    """

    def decorate(function: Any) -> Any:
        options = _COMMON | {"fastmath": reorder and _REORDER, "_nrt": allocates}
        dispatcher = numba.njit(**options)(function)
        with suppress(RuntimeError):  # Numba's "no locator available"
            dispatcher._cache = _Cache(function)
        return dispatcher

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
        return self._or_forget(super().load_overload, sig, target_context)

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
