"""Turn values that bilby and PESummary store into plain Python, importing nothing they name."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..core.errors import InputError

_WORDS = {"__none__": None, "None": None, "True": True, "False": False}


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    """Open for reading, with the file's name on any error from the HDF5 library."""
    try:
        with open_for_reading(path) as file:
            yield file
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(f"{path} cannot be read: {os.strerror(error.errno or 0)}.") from error
    except (OSError, KeyError, RuntimeError) as error:
        raise InputError(
            f"{path} cannot be read: it is truncated or damaged ({error}). Fetch it again."
        ) from error


def open_for_reading(path: Path) -> h5py.File:
    try:
        # Files are only ever replaced whole, and many cluster file systems cannot lock.
        return h5py.File(path, "r", locking=False)
    except OSError:
        # HDF5 wants the same locking as any handle that this process has, as a notebook may.
        return h5py.File(path, "r")


def plain(node: Any, unwrap: bool = False) -> Any:
    """An HDF5 group as a dict, or a dataset as a number, text, list or array.

    ``unwrap`` undoes PESummary's storing of each scalar as an array of length 1.
    """
    if node is None:
        return None
    if isinstance(node, h5py.Group):
        return untag({name: plain(child, unwrap) for name, child in node.items()})
    value = np.asarray(node[()])
    if value.ndim == 0 or (unwrap and value.shape == (1,)):
        return _word(value.item())
    return [_word(item) for item in value.ravel()] if value.dtype.kind in "OS" else value


def as_mapping(entry: Any) -> dict[str, Any]:
    """The entry if it is a dict, or else {}. A missing group may be stored as None or NaN."""
    return entry if isinstance(entry, dict) else {}


def untag(entries: dict[str, Any]) -> Any:
    """Decode bilby's tags, such as ``__complex__``. A function or class becomes its name."""
    if "__complex__" in entries:
        return complex(entries["real"], entries["imag"])
    if "__array__" in entries:
        return entries["content"]
    if "__astropy_quantity__" in entries:
        return entries["value"]
    if "__function__" in entries or "__class__" in entries:
        return f"{entries['__module__']}.{entries['__name__']}"
    # bilby stores a tuple in HDF5 as a group with a member for each index.
    if entries and set(entries) == {str(index) for index in range(len(entries))}:
        return [entries[str(index)] for index in range(len(entries))]
    # bilby's HDF5 loader leaves this word in a list, so a result converted to JSON has it too.
    return {
        name: [None] if isinstance(value, list) and value == ["__none__"] else value
        for name, value in entries.items()
    }


def prior_text(prior: Any) -> str:
    """A prior from bilby's JSON, written as bilby's ``repr`` writes it."""
    if not isinstance(prior, dict) or "kwargs" not in prior:
        return str(prior)
    module = "" if "bilby.core.prior" in prior["__module__"] else prior["__module__"] + "."
    return _call_text(module + prior["__name__"], prior["kwargs"])


def _call_text(function: str, arguments: dict[str, Any]) -> str:
    def text(value: Any) -> str:
        if not (isinstance(value, dict) and "__cosmology__" in value):
            return repr(value)
        kind = str(value.get("cosmology") or value.get("__name__") or "FlatLambdaCDM")
        hidden = ("__cosmology__", "__name__", "cosmology", "meta")
        return _call_text(kind.split(".")[-1], {k: value[k] for k in value if k not in hidden})

    return f"{function}({', '.join(f'{key}={text(value)}' for key, value in arguments.items())})"


def _word(value: Any) -> Any:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return _WORDS.get(value, value) if isinstance(value, str) else value
