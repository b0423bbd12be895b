"""How kernels are compiled. Never with fastmath: proofs rest on exact rounding and on NaN."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from numbers import Number
from typing import Any, TypeVar

import numpy as np
from llvmlite.binding import Linkage
from numba import config, types
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.extending import _Intrinsic, intrinsic

from whytree._engine import records  # noqa: F401  (a change to it must reach the digest)

F = TypeVar("F", bound=Callable[..., Any])

# Casts for kernels. Without them Numba compiles a callee again for each width and each constant.
int64: Any = np.int64
uint64: Any = np.uint64  # as an index, it spares the test for a negative one
boolean: Any = np.bool_

_WIDER = {types.int32: types.int64}


def allocating_kernel(function: F, **options: bool) -> F:
    """Compile a function that creates arrays."""
    compiled = _compiled(function, Compiler, {"nogil": True} | options)
    if not config.DISABLE_JIT:
        with suppress(RuntimeError, OSError):  # no writable folder or no source: never cache
            compiled._cache = _Cache(function)
    return compiled


def kernel(function: F) -> F:
    """Compile a function that works in its caller's arrays, and so counts no references."""
    return allocating_kernel(function, _nrt=False)


def brief_kernel(function: F) -> F:
    """Compile a kernel that ends sooner than a thread could give up the GIL and win it back."""
    return allocating_kernel(function, _nrt=False, nogil=False)


def step(function: F, **options: bool) -> F:
    """Compile a part of a kernel. Python cannot call it, which makes it quick to compile."""
    return _compiled(function, _StepCompiler, {"_nrt": False, "no_cpython_wrapper": True} | options)


def inline(function: F) -> F:
    """Compile a part of a kernel that is too small to be worth a call."""
    return step(function, forceinline=True)


def _compiled(function: Any, compiler: type, options: dict[str, bool]) -> Any:
    if config.DISABLE_JIT:
        return function
    common = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return _Dispatcher(function, {}, common | options, pipeline_class=compiler)


class _Dispatcher(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Compile a callee once, and not again for each constant and each width of integer."""
        plain = map(types.unliteral, args)
        return super().get_call_template([_WIDER.get(kind, kind) for kind in plain], kws)


class _StepLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Leave optimising and machine code to the kernel, which links in a copy of the step."""
        self._shared_module = self._final_module.clone()
        for function in self._shared_module.functions:
            if not function.is_declaration and function.linkage == Linkage.external:
                function.linkage = Linkage.linkonce_odr
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = Linkage.available_externally


class _StepCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _StepLibrary(self.state.targetctx.codegen(), "step")
        return super().define_pipelines()


class _Cache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self.digest = _digest(function.__module__)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        """Numba looks only at the kernel's own file, and would miss a change to what it calls."""
        return super()._index_key(sig, codegen), self.digest


@cache
def _digest(name: str) -> str:
    """Hash a module's source with the numbers, kernels and tuple classes that it imports."""
    module, package = sys.modules[name], name.partition(".")[0]
    parts, imported = [inspect.getsource(module)], set()
    for key, value in vars(module).items():
        if isinstance(value, Number):
            parts.append(f"{key}={value!r}")
        elif inspect.ismodule(value):
            imported.add(value.__name__)
        elif getattr(value, "__module__", None) == __name__ or _is_compiled(value):
            imported.add(value.__module__)
    others = [other for other in imported - {name} if other.partition(".")[0] == package]
    return hashlib.sha256("\0".join([*parts, *map(_digest, sorted(others))]).encode()).hexdigest()


def _is_compiled(value: Any) -> bool:
    if isinstance(value, type):
        return issubclass(value, tuple)
    return isinstance(value, CPUDispatcher | _Intrinsic)


@intrinsic
def lowest_bit(context: Any, word: Any) -> Any:
    """Return the position of a word's lowest set bit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), generate


@intrinsic
def count_bits(context: Any, word: Any) -> Any:
    """Return how many bits of a word are set."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), generate
