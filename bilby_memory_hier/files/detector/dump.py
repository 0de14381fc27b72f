"""Pickled interferometers, such as bilby_pipe's data dump, read without running their code.

Only NumPy's arrays are rebuilt. Every other class or function that the pickle names becomes an
inert stand-in that keeps the attributes, so the versions that wrote it do not matter either.
"""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import InputError


class StandIn:
    """Takes any arguments, state or items, and does nothing with them."""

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


def _dill_array(_: Any, arguments: tuple, state: Any, *__: Any) -> np.ndarray | StandIn:
    array = _empty_array(*arguments)
    array.__setstate__(state)
    return array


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
        if (module, name) == ("dill._dill", "_create_array"):
            return _dill_array
        return type("StandIn", (StandIn,), {"kind": name})


def read_dump(path: Path) -> dict[str, StandIn]:
    """The interferometers, by name, of a run's dump, an InterferometerList or a list."""
    try:
        with open(path, "rb") as file:
            content = _InertUnpickler(file).load()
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
        raise InputError(
            f"the data dump {path} is truncated or is not a pickle ({error}). "
            "Make it again, or pass --strain and --psd."
        ) from error
    if isinstance(content, StandIn):
        content = content.fields.get("interferometers", content)
    elif isinstance(content, dict):  # parallel_bilby's
        content = content.get("ifo_list")
    members = content.items if isinstance(content, StandIn) else content
    found = {
        str(member.fields.get("name")): member
        for member in (members if isinstance(members, list) else [])
        if isinstance(member, StandIn) and "strain_data" in member.fields
    }
    if not found:
        raise InputError(f"the data dump {path} holds no interferometers. Pass --strain and --psd.")
    return found
