"""One set of equations for NumPy, JAX and CuPy arrays."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace, is_array_api_obj, is_cupy_array, is_jax_array

Array: TypeAlias = Any


def namespace(*values: Any) -> Any:
    """The array API namespace of the values: NumPy's, unless any is another library's array."""
    others = [
        value
        for value in values
        if is_array_api_obj(value) and not isinstance(value, np.ndarray | np.generic)
    ]
    return array_namespace(*others) if others else array_namespace(np.empty(0))


def as_array(column: Any) -> Array:
    """A table's column as an array of its own library: NumPy's, for a Series or a list."""
    return column if is_array_api_obj(column) else np.asarray(column)


def on_host(array: Array) -> np.ndarray:
    """The array as NumPy's, copied from the GPU if need be."""
    if is_cupy_array(array):
        return array.get()
    return np.asarray(array)


def is_traced(values: Iterable[Any]) -> bool:
    """Whether any is one of JAX's tracers, which have no value yet."""
    of_jax = [value for value in values if is_jax_array(value)]
    if not of_jax:
        return False
    import jax

    return any(isinstance(value, jax.core.Tracer) for value in of_jax)


def outside_trace(xp: Any) -> AbstractContextManager[Any]:
    """A context in which JAX makes real arrays even under ``jit``, so that they can be cached."""
    if not xp.__name__.startswith("jax"):
        return nullcontext()
    import jax

    return jax.ensure_compile_time_eval()
