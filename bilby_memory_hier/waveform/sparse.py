"""Sparse likelihoods (relative binning, multibanding and ROQ), which skip most frequencies."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from bilby.gw import source

_SPARSE = re.compile(r"(?i:roq|relative|multiband|frequency_sequence)|\bMB")
_NODES = ("frequencies", "frequency_nodes", "frequency_nodes_linear", "frequency_nodes_quadratic")
_ARGUMENTS = {*_NODES, "fiducial", "frequency_bin_edges", "linear_indices", "quadratic_indices"}


def is_sparse(*names: Any) -> bool:
    """Whether any of these likelihoods or source models, or their names, is a sparse one."""
    return any(_SPARSE.search(str(getattr(name, "__name__", name))) for name in names)


def on_full_grid(
    function: Callable, given: dict[str, Any], lowest: float = np.inf
) -> tuple[Callable, dict[str, Any]]:
    """The source model and arguments that give a sparse model's waveform at every frequency.

    A sparse model ignores ``minimum_frequency``. Its band is that of its nodes, or else it
    reaches down to ``lowest``, the detectors' lowest frequency.
    """
    arguments = {key: value for key, value in given.items() if key not in _ARGUMENTS}
    if not is_sparse(function):
        return function, arguments
    if nodes := [value for key in _NODES for value in np.ravel(given.get(key, []))]:
        arguments.update(minimum_frequency=min(nodes), maximum_frequency=max(nodes))
    elif lowest < np.inf:
        arguments["minimum_frequency"] = min(given.get("minimum_frequency", lowest), lowest)
    if function is source.binary_black_hole_roq:
        arguments.setdefault("reference_frequency", 20.0)
    is_bilbys = function.__module__ == source.__name__ and "black_hole" in function.__name__
    return source.lal_binary_black_hole if is_bilbys else function, arguments
