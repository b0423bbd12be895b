"""How kernels are compiled. Never with fastmath: proofs rest on exact rounding and on NaN."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

from whytree._engine import records  # noqa: F401  (a change to it must reach every kernel's digest)

try:
    from whytree._engine import tuning
except ImportError:  # Numba's internals have changed. Plain `njit` works, but compiles slowly
    tuning = None  # type: ignore[assignment]

F = TypeVar("F", bound=Callable[..., Any])

# Casts for kernels.
int64: Any = np.int64
uint64: Any = np.uint64  # as an index, it spares the test for a negative one
boolean: Any = np.bool_

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def allocating_kernel(function: F, **options: bool) -> F:
    """Compile a function that creates arrays."""
    compiler = {"pipeline_class": tuning.KernelCompiler} if tuning else {}
    compiled = njit(**_OPTIONS, **{"nogil": True} | options, **compiler)(function)
    with suppress(RuntimeError, OSError):  # no writable folder, so compile in every process
        if tuning:
            tuning.cache_by_digest(compiled)
        else:
            compiled.enable_caching()
    return tuning.with_plain_calls(compiled) if tuning else compiled


def kernel(function: F) -> F:
    """Compile a function that works in its caller's arrays, and so counts no references."""
    return allocating_kernel(function, _nrt=False)


def brief_kernel(function: F) -> F:
    """Compile a kernel so short that releasing the GIL would cost more than it saves."""
    return allocating_kernel(function, _nrt=False, nogil=False)


def step(function: F, **options: bool) -> F:
    """Compile a part of a kernel. Python cannot call it, which makes it quick to compile."""
    options = {"_nrt": False, "no_cpython_wrapper": True} | options
    if not tuning:
        return njit(**_OPTIONS, **options)(function)
    compiled = njit(**_OPTIONS, **options, pipeline_class=tuning.StepCompiler)(function)
    return tuning.with_plain_calls(compiled)


def inline(function: F) -> F:
    """Compile a part of a kernel that is too small to be worth a call."""
    return step(function, forceinline=True)


@intrinsic
def index(context: Any, number: Any) -> Any:
    """Return a number from 0 to 2**32 - 1 unchanged, so that the compiler knows it is not negative.

    Indexing with it then skips the test for an index that counts from the end.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.and_(args[0], context.get_constant(types.int64, 2**32 - 1))

    return types.int64(types.int64), generate


@intrinsic
def choose(context: Any, condition: Any, yes: Any, no: Any) -> Any:
    """Return `yes if condition else no` without a branch, for a condition that is hard to guess."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), generate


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
