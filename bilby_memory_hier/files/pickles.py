"""Pickles, read without running their code.

Only arrays are rebuilt, all as NumPy's. Every other class or function that the pickle names becomes
an inert stand-in that keeps the attributes, so the versions that wrote it do not matter either.
"""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError


class StandIn:
    """Stands for any object in a pickle. It keeps the attributes and items, and runs nothing."""

    kind = ""
    fields: dict[str, Any]
    items: list[Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> "StandIn":
        self = super().__new__(cls)
        self.fields, self.items = {}, []
        return self

    def __call__(self, *args: Any, **kwargs: Any) -> "StandIn":
        return StandIn()

    def __setstate__(self, state: Any) -> None:
        self.fields = state if isinstance(state, dict) else {}

    def __setitem__(self, key: Any, value: Any) -> None:
        pass

    def extend(self, items: list[Any]) -> None:
        self.items.extend(items)


def _empty_array(kind: type[StandIn], *_: Any) -> np.ndarray | StandIn:
    return np.empty(0) if kind.kind == "ndarray" else StandIn()


def _scalar(dtype: np.dtype, content: bytes) -> Any:
    return np.frombuffer(content, dtype)[0]


def _from_buffer(content: bytes, dtype: np.dtype, shape: Any, order: Any, *_: Any) -> np.ndarray:
    return np.frombuffer(content, dtype).reshape(shape, order=order)


def _wrapped_array(_: Any, arguments: tuple, state: Any, *__: Any) -> np.ndarray | StandIn:
    """A JAX or dill array, which is pickled as a wrapper around NumPy's own recipe."""
    array = _empty_array(*arguments)
    array.__setstate__(state)
    return array


def _host_array(array: Any, *_: Any) -> Any:
    return array


_JAX_ARRAY = ("jax._src.array", "_reconstruct_array")
_NUMPY = {
    "dtype": np.dtype,
    "_reconstruct": _empty_array,
    "scalar": _scalar,
    "_frombuffer": _from_buffer,
}


class _InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in _NUMPY:
            return _NUMPY[name]
        if (module, name) in (("dill._dill", "_create_array"), _JAX_ARRAY):
            return _wrapped_array
        if module.partition(".")[0] == "cupy" and name == "array":
            return _host_array
        return type("StandIn", (StandIn,), {"kind": name})


def read_inert(path: Path, advice: str) -> Any:
    """The pickle's content: plain values, arrays and stand-ins."""
    try:
        with open(path, "rb") as file:
            return _InertUnpickler(file).load()
    except (
        pickle.UnpicklingError,
        EOFError,
        ValueError,
        TypeError,
        AttributeError,
        IndexError,
        OverflowError,
        MemoryError,
    ) as error:
        raise InputError(f"{path} is truncated or is not a pickle ({error}). {advice}") from error
