"""Distances in the flat cosmologies that result files use, from astropy, interpolated for speed."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ...files.results.prior_text import Call

# The first is bilby's default.
NAMED_COSMOLOGIES = ("Planck15", "Planck15_LAL", "Planck18", "Planck13", "WMAP9", "WMAP7", "WMAP5")

# astropy takes an integral for each redshift, so it is asked for few. Splines in log z are then
# good to 1e-7.
_REDSHIFTS = np.geomspace(1e-7, 1e3, 300)


class Distances:
    """An astropy cosmology's distances, in Mpc."""

    def __init__(self, model: Any):
        comoving = model.comoving_distance(_REDSHIFTS).value
        slope = model.hubble_distance.value * model.inv_efunc(_REDSHIFTS)
        self._comoving = _log_spline(_REDSHIFTS, comoving)
        self._slope = _log_spline(_REDSHIFTS, slope)
        self.redshift = _log_spline((1 + _REDSHIFTS) * comoving, _REDSHIFTS)

    def luminosity_distance(self, redshift: np.ndarray) -> np.ndarray:
        return (1 + redshift) * self._comoving(redshift)

    def luminosity_slope(self, redshift: np.ndarray) -> np.ndarray:
        """``d d_L / dz``."""
        return self._comoving(redshift) + (1 + redshift) * self._slope(redshift)

    def volume_slope(self, redshift: np.ndarray) -> np.ndarray:
        """``d V_C / dz``, in cubic Gpc."""
        return 4e-9 * np.pi * self._comoving(redshift) ** 2 * self._slope(redshift)


def distances(cosmology: object) -> Distances | None:
    """The `Distances` of a cosmology that a file records, or None if it is not a known flat one."""
    if isinstance(cosmology, str):
        names = [name for name in NAMED_COSMOLOGIES if name.lower() == cosmology.lower()]
        return tabulate(names[0]) if names else None
    if not isinstance(cosmology, Call) or cosmology.kind not in ("FlatLambdaCDM", "LambdaCDM"):
        return None
    arguments = cosmology.arguments
    if arguments.get("name") in NAMED_COSMOLOGIES:
        return tabulate(arguments["name"])
    try:
        hubble, matter = float(arguments["H0"]), float(arguments["Om0"])
        curvature = 1 - matter - float(arguments.get("Ode0", 1 - matter))
    except (KeyError, TypeError, ValueError):
        return None
    is_flat = abs(curvature) < 2e-3 and hubble > 0 and 0 <= matter <= 1
    return tabulate((hubble, matter)) if is_flat else None


@cache
def tabulate(cosmology: str | tuple[float, float]) -> Distances:
    """The `Distances` of a named cosmology, or of a flat one with these H0 and Om0."""
    # astropy, as in bilby: wcosmo leaves out radiation, and follows gwpopulation's backend.
    import astropy.cosmology

    if cosmology == "Planck15_LAL":
        cosmology = (67.90, 0.3065)
    if isinstance(cosmology, str):
        return Distances(getattr(astropy.cosmology, cosmology))
    return Distances(astropy.cosmology.FlatLambdaCDM(*cosmology))


def _log_spline(x: np.ndarray, y: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    from scipy.interpolate import CubicSpline

    spline = CubicSpline(np.log(x), np.log(y))
    return lambda values: np.exp(spline(np.log(values)))
