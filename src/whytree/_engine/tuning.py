"""Changes to how Numba compiles and caches. Only this module and `records` use its internals.

Each overrides one method. If Numba stops calling that, kernels compile as they would without it.
"""

import gc
import hashlib
import inspect
import os
import sys
from contextlib import suppress
from functools import cache
from numbers import Number
from typing import Any

from llvmlite.binding import Linkage
from numba import types
from numba.core import caching
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, Flags
from numba.core.registry import CPUDispatcher
from numba.extending import _Intrinsic

_WIDER = {types.int32: types.int64}


def with_plain_calls(compiled: Any) -> Any:
    """Compile a callee once, and not again for each constant and each width of integer."""
    if hasattr(compiled, "get_call_template"):
        template_for = compiled.get_call_template

        def plain_template(args: Any, keywords: Any) -> Any:
            plain = [_WIDER.get(kind, kind) for kind in map(types.unliteral, args)]
            return template_for(plain, keywords)

        compiled.get_call_template = plain_template
    return compiled


class KernelCompiler(Compiler):
    """Compiles a sixth faster, by not collecting garbage and by comparing flags more quickly."""

    def compile_extra(self, function: Any) -> Any:
        """Compile as usual."""
        self.state.flags = _QuickFlags(self.state.flags)
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class _QuickFlags(Flags):
    _defaults = Flags().values()

    def values(self) -> dict[str, Any]:
        return self._defaults | self._values


class StepCompiler(KernelCompiler):
    """Leaves optimising and machine code to the kernel, which links in a copy of the step."""

    def define_pipelines(self) -> Any:
        """Return the usual passes, which now fill a library of ours."""
        library = _StepLibrary(self.state.targetctx.codegen(), "step")
        if hasattr(library, "_final_module") and hasattr(library, "_shared_module"):
            self.state.library = library
        return super().define_pipelines()


class _StepLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for function in self._shared_module.functions:
            if not function.is_declaration and function.linkage == Linkage.external:
                function.linkage = Linkage.linkonce_odr
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = Linkage.available_externally


def cache_by_digest(compiled: Any) -> None:
    """Cache a kernel under a digest of its source and that of its callees.

    Numba's own cache would miss a change to a callee in another file. It also ignores a read-only
    folder, such as that of a service's image, which this one still reads.
    """
    function = compiled.__wrapped__
    with suppress(RuntimeError, OSError):  # there is no such folder
        compiled._cache = _ReadOnlyCache(function)
    writable = _Cache(function)
    writable.fallback = compiled._cache
    compiled._cache = writable


class _Cache(caching.FunctionCache):
    fallback: Any = caching.NullCache()

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self.digest = _digest(function.__module__)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return super()._index_key(sig, codegen), self.digest

    def load_overload(self, sig: Any, context: Any) -> Any:
        return super().load_overload(sig, context) or self.fallback.load_overload(sig, context)


def _read_only(locator: Any) -> type:
    """Return a locator that accepts its folder only if that exists and cannot be written to."""

    class ReadOnlyLocator(locator):
        def ensure_cache_path(self) -> None:
            try:
                super().ensure_cache_path()
            except OSError:
                os.listdir(self.get_cache_path())
            else:
                raise OSError("The usual cache takes this folder.")

    return ReadOnlyLocator


class _ReadOnlyFolders(caching.CompileResultCacheImpl):
    _locator_classes = tuple(
        map(_read_only, (caching.UserProvidedCacheLocator, caching.InTreeCacheLocator))
    )


class _ReadOnlyCache(_Cache):
    _impl_class = _ReadOnlyFolders

    def save_overload(self, sig: Any, data: Any) -> None:
        pass


@cache
def _digest(name: str) -> str:
    """Hash a module's source with the numbers, kernels and tuple classes that it imports."""
    module = sys.modules[name]
    package = name.partition(".")[0]
    parts = [inspect.getsource(module)]
    imported = set()
    for key, value in vars(module).items():
        if isinstance(value, Number):
            parts.append(f"{key}={value!r}")
        elif inspect.ismodule(value):
            imported.add(value.__name__)
        elif _shapes_kernels(value):
            imported.add(value.__module__)
    others = [other for other in imported - {name} if other.partition(".")[0] == package]
    return hashlib.sha256("\0".join([*parts, *map(_digest, sorted(others))]).encode()).hexdigest()


def _shapes_kernels(value: Any) -> bool:
    if isinstance(value, type):
        return issubclass(value, tuple)
    if inspect.isfunction(value):
        return value.__module__ == "whytree._engine.jit"
    return isinstance(value, CPUDispatcher | _Intrinsic)
