"""How kernels are compiled. Never with fastmath: proofs rest on exact rounding and on NaN."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])

# Casts for kernels. Without them Numba compiles a callee again for each width and each constant.
int64: Any = np.int64
uint64: Any = np.uint64  # as an index, it spares the test for a negative one
boolean: Any = np.bool_


def allocating_kernel(function: F, **options: bool) -> F:
    """Compile a function that creates arrays."""
    options = {"nogil": True} | options
    try:
        return njit(cache=True, error_model="numpy", **options)(function)
    except RuntimeError:  # no folder is writable, so compile in every process
        return njit(error_model="numpy", **options)(function)


def kernel(function: F) -> F:
    """Compile a function that works in its caller's arrays, and so counts no references."""
    return allocating_kernel(function, _nrt=False)


def brief_kernel(function: F) -> F:
    """Compile a kernel that ends sooner than a thread could give up the GIL and win it back."""
    return allocating_kernel(function, _nrt=False, nogil=False)


def step(function: F) -> F:
    """Compile a part of a kernel. Python cannot call it, which saves compiling a wrapper."""
    return njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True)(function)


def inline(function: F) -> F:
    """Compile a part of a kernel that is too small to be worth a call."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True}
    return njit(error_model="numpy", **options)(function)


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
