"""The LVK's default models of GWTC-4.0 (arXiv:2508.18083), which gwpopulation does not have."""

from typing import Any

import gwpopulation
from gwpopulation.models.mass import BaseSmoothedMassDistribution, double_power_law_primary_mass
from gwpopulation.utils import truncnorm

from ..core.arrays import Array
from .models import Dataset

# Cells across the secondary's taper. The primary's whole range has four times as many.
_CELLS = 512
_smoothing = BaseSmoothedMassDistribution.smoothing


class SmoothedTwoPeakMasses:
    """``p(m_1) p(q | m_1)``: a broken power law with two peaks, and a taper for each mass.

    ::

        p(m_1) ~ [lam_0 BPL + lam_1 N_1 + (1 - lam_0 - lam_1) N_2] S(m_1 | mlow_1, delta_m_1)
        p(q | m_1) ~ q^beta S(q m_1 | mlow_2, delta_m_2)

    The power law ends at the hyperparameter ``mmax``, and the peaks at the class's.

    Parameters
    ----------
    mmin, mmax : float
        The range of masses.
    """

    # fmt: off
    variable_names = [
        "alpha_1", "alpha_2", "break_mass", "mmax", "lam_0", "lam_1", "mpp_1", "sigpp_1", "mpp_2",
        "sigpp_2", "mlow_1", "delta_m_1", "beta", "mlow_2", "delta_m_2",
    ]
    # fmt: on

    def __init__(self, mmin: float = 2.0, mmax: float = 300.0) -> None:
        self.mmin, self.mmax = mmin, mmax

    def __call__(self, dataset: Dataset, **p: Array) -> Array:
        xp = gwpopulation.hyperpe.xp
        mass, ratio = xp.asarray(dataset["mass_1"]), xp.asarray(dataset["mass_ratio"])
        log_grid = _midpoints(xp, 4 * _CELLS) * xp.log(self.mmax / p["mlow_1"])
        grid = p["mlow_1"] * xp.exp(log_grid)
        total = xp.sum(self._primary(grid, p) * grid) * 2 * log_grid[0]
        second = mass * ratio
        taper = _smoothing(second, p["mlow_2"], mass, p["delta_m_2"])
        inside = (second > p["mlow_2"]) & (ratio <= 1)
        integral = xp.where(inside, self._secondary_integral(xp, mass, p), 1.0)
        of_ratio = xp.where(inside, second ** p["beta"] * taper * mass / integral, 0.0)
        return self._primary(mass, p) / total * of_ratio

    def _primary(self, mass: Array, p: Dataset) -> Array:
        low, high = p["mlow_1"], p["mmax"]
        fraction = (p["break_mass"] - low) / (high - low)
        density = p["lam_0"] * double_power_law_primary_mass(
            mass, p["alpha_1"], p["alpha_2"], low, high, fraction
        )
        for peak, share in (("1", p["lam_1"]), ("2", 1 - p["lam_0"] - p["lam_1"])):
            density += share * truncnorm(mass, p[f"mpp_{peak}"], p[f"sigpp_{peak}"], self.mmax, low)
        return density * _smoothing(mass, low, self.mmax, p["delta_m_1"])

    def _secondary_integral(self, xp: Any, mass: Array, p: Dataset) -> Array:
        """``Int m_2^beta S(m_2) dm_2`` up to each primary mass. Past the taper it is closed."""
        low, width, power = p["mlow_2"], p["delta_m_2"], p["beta"] + 1
        grid = low + width * _midpoints(xp, _CELLS)
        steps = grid ** p["beta"] * _smoothing(grid, low, xp.inf, width) * width / _CELLS
        # The taper rises so steeply that only its logarithm can be interpolated.
        logs = xp.log(xp.cumsum(steps) + 1e-300)
        position = xp.clip((mass - low) / (width + 1e-300) * _CELLS - 1, 0, _CELLS - 1)
        below = xp.minimum(position.astype(int), _CELLS - 2)
        within = xp.exp(logs[below] + (position - below) * (logs[below + 1] - logs[below]))
        past = xp.log(xp.maximum(mass / (low + width), 1.0))
        power = xp.where(power == 0, 1e-12, power)
        return within + (low + width) ** power * xp.expm1(power * past) / power


def gaussian_spin_magnitudes(
    dataset: Dataset, mu_chi: Array, sigma_chi: Array, amax: Array = 1.0
) -> Array:
    """Both spin magnitudes, drawn independently from one truncated Gaussian.

    Parameters
    ----------
    dataset : dict
        Arrays of ``a_1`` and ``a_2``.
    mu_chi, sigma_chi : float
        The Gaussian's mean and standard deviation.
    amax : float
        The largest spin.

    Returns
    -------
    array
        The density.
    """
    first, second = (
        truncnorm(dataset[name], mu_chi, sigma_chi, amax, 0) for name in ("a_1", "a_2")
    )
    return first * second


def _midpoints(xp: Any, count: int) -> Array:
    return (xp.arange(count) + 0.5) / count
