"""Compiles functions with Numba, and caches the machine code if any folder can be written to."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled_with(**options: Any) -> Callable[[Function], Function]:
    """Returns a decorator that compiles a function with these options of `numba.njit`."""

    def decorate(function: Function) -> Function:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # Numba found no folder for its cache.
            return njit(**options)(function)

    return decorate
