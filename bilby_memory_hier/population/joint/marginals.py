"""Any population model's distribution of one source parameter at a time, for figures.

The factors that share a column with the parameter are summed over their other columns, at the
same quasi-random points for each value of the parameter, and the curve is scaled to unit area.
"""

import copy
from collections import UserDict
from collections.abc import Mapping, Sequence
from typing import Any

import gwpopulation
import numpy as np
from scipy.stats import qmc

from ...core.arrays import Array, namespace
from ...core.joint.backends import to_host
from ..likelihood import Parameters, astrophysical_model, log_density

_RANGES = {"mass_ratio": (0, 1), "a_1": (0, 1), "a_2": (0, 1), "chi_p": (0, 1)}
_RANGES |= {"cos_tilt_1": (-1, 1), "cos_tilt_2": (-1, 1), "chi_eff": (-1, 1)}
# The primary's spin stands for both.
_CURVE_NAMES = {"a_1": "a", "cos_tilt_1": "cos_tilt", "a_2": None, "cos_tilt_2": None}
# Cells along a curve, and points for each other column. Mass models have narrow peaks.
_CELLS, _POINTS, _FOR_MASSES, _MOST_POINTS = 100, 64, 512, 1024


class _ColumnsRead(UserDict[str, Array]):
    """A dataset that notes which of its columns a model reads."""

    read: set[str]

    def __getitem__(self, name: str) -> Array:
        self.read.add(name)
        return super().__getitem__(name)


def marginal_densities(
    model: Any, injections: Mapping[str, Any], draws: Sequence[Parameters]
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each column that the model reads, a grid and the densities on it, (draws, grid)."""
    xp, curves = gwpopulation.hyperpe.xp, {}
    for factors, columns in _independent_parts(model, injections, draws[0]):
        for name in columns:
            if not (curve_name := _CURVE_NAMES.get(name, name)):
                continue
            others = [other for other in columns if other != name]
            cells = _FOR_MASSES if name == "mass_1" else _CELLS
            count = _FOR_MASSES if "mass_1" in others else 1
            count = min(count * _POINTS ** len(set(others) - {"mass_1"}), _MOST_POINTS)
            points = qmc.Sobol(len(others), scramble=False).random(count)
            edges = _values(name, np.linspace(0, 1, cells + 1), model, injections)
            grid = (edges[1:] + edges[:-1]) / 2
            data, volume = {name: xp.asarray(np.repeat(grid, count))}, np.ones(count)
            for other, unit in zip(others, points.T, strict=True):
                low, high = (_values(other, x, model, injections) for x in (unit, unit + 1 / count))
                data[other] = xp.asarray(np.tile((low + high) / 2, cells))
                volume *= high - low
            part = _only(model, factors)
            with np.errstate(all="ignore"):
                logs = (log_density(namespace(data[name]), part, data, draw) for draw in draws)
                rows = [np.exp(to_host(row)).reshape(cells, count) @ volume for row in logs]
            curves[curve_name] = grid, np.array([row / (row @ np.diff(edges)) for row in rows])
    return curves


def _only(model: Any, factors: list[Any]) -> Any:
    """Some of the model's factors, copied, since some remember the last data that they saw."""
    part = astrophysical_model(copy.deepcopy(factors))
    part.parameters = model.parameters
    return part


def _independent_parts(
    model: Any, injections: Mapping[str, Any], draw: Parameters
) -> list[tuple[list[Any], list[str]]]:
    """The model's factors in groups that share no column, each with the columns that it reads."""
    xp = gwpopulation.hyperpe.xp
    dataset = _ColumnsRead({k: xp.asarray(v)[:8] for k, v in injections.items() if np.ndim(v)})
    parts: list[tuple[list[Any], list[str]]] = []
    for factor in model.models:
        factors, dataset.read = [factor], set()
        log_density(xp, _only(model, factors), dataset, draw)
        for linked in [part for part in parts if dataset.read & set(part[1])]:
            parts.remove(linked)
            factors += linked[0]
            dataset.read.update(linked[1])
        parts.append((factors, sorted(dataset.read)))
    return parts


def _values(name: str, unit: np.ndarray, model: Any, injections: Mapping[str, Any]) -> np.ndarray:
    """Points across a column's range: its physical one, the model's own, or the injections'."""
    low, high = _RANGES.get(name) or (float(injections[name].min()), float(injections[name].max()))
    for factor in model.models:
        if name == "mass_1" and hasattr(factor, "mmin") and hasattr(factor, "mmax"):
            low, high = factor.mmin, factor.mmax
        if name == "redshift" and hasattr(factor, "z_max"):
            low, high = 0, factor.z_max
    if name == "mass_ratio":
        # The lightest binaries can only have ratios near 1.
        return 1 - (1 - unit) ** 2
    return low * (high / low) ** unit if name == "mass_1" else low + (high - low) * unit
