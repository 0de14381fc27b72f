"""One set of equations for NumPy, JAX and CuPy arrays."""

from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace, is_array_api_obj

Array: TypeAlias = Any


def namespace(*values: Any) -> Any:
    """The array API namespace of the values; NumPy gives way to any other library."""
    others = [
        value
        for value in values
        if is_array_api_obj(value) and not isinstance(value, np.ndarray | np.generic)
    ]
    return array_namespace(*others) if others else array_namespace(np.empty(0))


def as_array(column: Any) -> Array:
    """A table's column as an array of its own library: NumPy's, for a Series or a list."""
    return column if is_array_api_obj(column) else np.asarray(column)
