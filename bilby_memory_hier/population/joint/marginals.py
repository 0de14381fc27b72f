"""Any population model's distribution of one source parameter at a time, for figures.

The factors that share a variable with the parameter are summed over their other variables, at the
same points for each value of the parameter, and the curve is scaled to unit area.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import gwpopulation
import numpy as np
from scipy.stats import qmc

from ...core.arrays import namespace, on_host
from ...core.joint.normalisation import Parameters
from ..likelihood.factors import astrophysical_model, log_density, unused_copy
from ..model_inputs import model_variables
from ..sampling_priors.conversion import MASS_FACTORS, VARIABLES, Measure

Curves = dict[str, tuple[np.ndarray, np.ndarray]]

_RANGES = {"mass_ratio": (0, 1), "a_1": (0, 1), "a_2": (0, 1), "chi_p": (0, 1)}
_RANGES |= dict.fromkeys(("cos_tilt_1", "cos_tilt_2", "chi_eff", "chi_1", "chi_2"), (-1, 1))
# The primary's spin stands for both.
_CURVE_NAMES = {"a_1": "a", "cos_tilt_1": "cos_tilt", "a_2": None, "cos_tilt_2": None}
# Cells along a variable. Mass models have narrow peaks.
_CELLS, _FOR_MASSES = 72, 512
# With three variables or more, the others are summed at this many quasi-random points.
_POINTS = 1024


class Marginals:
    """The curves of a model, given one draw of its hyperparameters as an ``example``.

    ``table`` gives the range of a variable that has none of its own: usually the injections.
    ``warnings`` names the variables that get no curve.
    """

    def __init__(self, model: Any, table: Mapping[str, Any], example: Parameters) -> None:
        reads = [model_variables(_only(model, [each]), example) for each in model.models]
        self._model, self._derived = model, _derived({name for each in reads for name in each})
        self._parts: list[tuple[list[Any], set[str], set[str]]] = []
        for factor, columns in zip(model.models, map(set, reads), strict=True):
            factors = [factor]
            variables = {name for each in columns for name in self._derived.get(each, [each])}
            for linked in [part for part in self._parts if variables & part[2]]:
                self._parts.remove(linked)
                factors, columns = factors + linked[0], columns | linked[1]
                variables |= linked[2]
            self._parts.append((factors, columns, variables))
        self.warnings = []
        for part in list(self._parts):
            if unknown := [name for name in part[1] - part[2] if not self._is_mass(name)]:
                self._parts.remove(part)
                self.warnings.append(
                    f"The population has no curve for {', '.join(sorted(part[2]))}: its models "
                    f"also read {', '.join(sorted(unknown))}, which follows from those."
                )
        self._ranges = {
            name: _range(name, model, table) for part in self._parts for name in part[2]
        }

    def _is_mass(self, name: str) -> bool:
        """Whether a derived column is a source-frame mass that follows from two of its kind."""
        return {name, *self._derived[name]} <= {*MASS_FACTORS, "mass_ratio"}

    def densities(self, draws: Sequence[Parameters]) -> Curves:
        """For each variable, a grid and the densities on it, (draws, grid)."""
        curves: Curves = {}
        for factors, columns, variables in self._parts:
            names = sorted(variables)
            # One grid gives both curves of a pair.
            drawn = [[name] for name in names if _CURVE_NAMES.get(name, name)]
            for gridded in [names] if 0 < len(names) <= 2 else drawn:
                others = [name for name in names if name not in gridded]
                curves |= self._curves(_only(self._model, factors), columns, gridded, others, draws)
        return curves

    def _curves(
        self,
        part: Any,
        columns: set[str],
        gridded: list[str],
        others: list[str],
        draws: Sequence[Parameters],
    ) -> Curves:
        """Integrate ``part`` of the model to a marginal density for each variable and draw.

        Each of ``gridded`` has an axis of cells, and all the ``others`` share the last axis.
        """
        lows, highs = {}, {}
        for axis, name in enumerate(gridded):
            edges = np.linspace(0, 1, 1 + (_FOR_MASSES if name in MASS_FACTORS else _CELLS))
            edges = edges.reshape(-1, *[1] * (len(gridded) - axis))
            lows[name], highs[name] = self._values(name, edges[:-1]), self._values(name, edges[1:])
        points = (
            qmc.Sobol(len(others), scramble=False).random(_POINTS) if others else np.empty((1, 0))
        )
        for name, unit in zip(others, points.T, strict=True):
            lows[name], highs[name] = (
                self._values(name, unit),
                self._values(name, unit + 1 / _POINTS),
            )
        values = {name: (lows[name] + highs[name]) / 2 for name in lows}
        volumes = np.prod(np.broadcast_arrays(*(highs[name] - lows[name] for name in lows)), axis=0)
        for name in columns - set(values):
            mass, second = self._derived[name]
            ratio = values[second] if second == "mass_ratio" else values[second] / values[mass]
            values[name] = values[mass] * MASS_FACTORS[name](ratio) / MASS_FACTORS[mass](ratio)
        xp = gwpopulation.hyperpe.xp
        data = {
            k: xp.asarray(np.broadcast_to(x, volumes.shape).flatten()) for k, x in values.items()
        }
        sums: dict[str, list[np.ndarray]] = {name: [] for name in gridded}
        for draw in draws:
            with np.errstate(all="ignore"):
                logs = on_host(log_density(namespace(*data.values()), part, data, draw))
            masses = np.exp(logs).reshape(volumes.shape) * volumes
            for axis, name in enumerate(gridded):
                sums[name].append(
                    masses.sum(tuple(set(range(masses.ndim)) - {axis})) / masses.sum()
                )
        return {
            curve: (values[name].ravel(), np.array(sums[name]) / (highs[name] - lows[name]).ravel())
            for name in gridded
            if (curve := _CURVE_NAMES.get(name, name))
        }

    def _values(self, name: str, unit: np.ndarray) -> np.ndarray:
        low, high = self._ranges[name]
        if name == "mass_ratio":
            # The lightest binaries can only have ratios near 1.
            return 1 - (1 - unit) ** 2
        return low * (high / low) ** unit if name in MASS_FACTORS else low + (high - low) * unit


def _only(model: Any, factors: list[Any]) -> Any:
    """Some of the model's factors, copied, since some remember the last data that they saw."""
    part = astrophysical_model(unused_copy(factors))
    part.parameters = model.parameters
    return part


def _derived(columns: set[str]) -> dict[str, list[str]]:
    """The columns that follow from others, each with the variables that it may depend on."""
    known = [name for name in VARIABLES if name in columns]
    measure = Measure.of_part(known)
    masses = [name for name in (measure.mass, measure.second_mass) if name]
    independent = [name for name in (*masses, measure.distance, *measure.spins) if name in columns]
    return {
        name: masses if name in MASS_FACTORS else independent
        for name in known
        if name not in independent
    }


def _range(name: str, model: Any, table: Mapping[str, Any]) -> tuple[float, float]:
    """A variable's physical range, or the model's own, or that of the table."""
    for factor in model.models:
        if name in ("mass_1", "mass_2") and hasattr(factor, "mmin") and hasattr(factor, "mmax"):
            return factor.mmin, factor.mmax
        if name == "redshift" and hasattr(factor, "z_max"):
            return 0, factor.z_max
    return _RANGES.get(name) or (float(table[name].min()), float(table[name].max()))
