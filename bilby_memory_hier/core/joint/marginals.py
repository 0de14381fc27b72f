"""The population's distribution of one source parameter at a time, for figures."""

from collections.abc import Sequence

import numpy as np

from . import densities, normalisation
from .normalisation import MAXIMUM_MASS, MAXIMUM_REDSHIFT, MINIMUM_MASS, Parameters

# Cell centres in log mass, close enough for the narrowest peak that the priors allow.
_LOG_STEP = np.log(MAXIMUM_MASS / MINIMUM_MASS) / 4000
_LOG_MASSES = (np.arange(4000) + 0.5) * _LOG_STEP
_GRIDS = {
    "mass_1": MINIMUM_MASS * np.exp(_LOG_MASSES[::4]),
    "mass_ratio": np.linspace(MINIMUM_MASS / MAXIMUM_MASS, 1, 200),
    "a": np.linspace(0, 1, 200),
    "cos_tilt": np.linspace(-1, 1, 200),
    "redshift": np.linspace(1e-3, MAXIMUM_REDSHIFT, 200),
}


def _gaussian(x: np.ndarray, mean: float, width: float) -> np.ndarray:
    integral = normalisation.gaussian_integral(normalisation.Floats, mean, width, x[0], x[-1])
    return np.exp(-((x - mean) ** 2) / (2 * width**2)) / integral


def _densities(parameters: Parameters) -> dict[str, np.ndarray]:
    xp, p = normalisation.scalars(parameters)
    masses = MINIMUM_MASS * np.exp(_LOG_MASSES)
    mantissa, exponent, _ = densities.primary_mass(
        np, normalisation.mass_coefficients(xp, p), masses, _LOG_MASSES
    )
    primary = mantissa * np.exp(exponent)
    # p(q) is q^beta times the integral of p(m_1) p(q = 1 | m_1) over m_1 > m_min / q.
    mantissa, exponent, _ = densities.mass_ratio(np, p["beta"], 0.0, _LOG_MASSES)
    cells = primary * masses * _LOG_STEP * mantissa * np.exp(exponent) / _LOG_MASSES
    ratio, redshift = _GRIDS["mass_ratio"], _GRIDS["redshift"]
    above = np.interp(-np.log(ratio), _LOG_MASSES - _LOG_STEP / 2, np.cumsum(cells[::-1])[::-1])
    log_rate = normalisation.log_volume_element(redshift) + p["lamb"] * np.log1p(redshift)
    aligned = _gaussian(_GRIDS["cos_tilt"], p["mu_spin"], p["sigma_spin"])
    return {
        "mass_1": primary[::4],
        "mass_ratio": ratio ** p["beta"] * above,
        "a": _gaussian(_GRIDS["a"], p["mu_chi"], p["sigma_chi"]),
        "cos_tilt": (1 - p["xi_spin"]) / 2 + p["xi_spin"] * aligned,
        "redshift": np.exp(log_rate - normalisation.log_redshift_integral(xp, p["lamb"])),
    }


def marginal_densities(draws: Sequence[Parameters]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each parameter, a grid and the density on it at each draw, (draws, grid)."""
    rows = [_densities(draw) for draw in draws]
    return {name: (grid.copy(), np.array([r[name] for r in rows])) for name, grid in _GRIDS.items()}
