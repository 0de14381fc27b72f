"""Distances in the flat cosmologies that result files use, tabulated once."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from .parse import Call

# The first is bilby's default.
NAMED_COSMOLOGIES = ("Planck15", "Planck15_LAL", "Planck18", "Planck13", "WMAP9", "WMAP7", "WMAP5")

_LOG_REDSHIFTS = np.linspace(np.log(1e-7), np.log(1e3), 20_001)


@dataclass(frozen=True)
class Distances:
    """Logs of the comoving distance d_C in Mpc, and of its slope, on a grid in log z."""

    log_comoving: np.ndarray
    log_slope: np.ndarray

    def luminosity_distance(self, redshift: np.ndarray) -> np.ndarray:
        return (1 + redshift) * _at(redshift, self.log_comoving)

    def luminosity_slope(self, redshift: np.ndarray) -> np.ndarray:
        """``d d_L / dz``."""
        return _at(redshift, self.log_comoving) + (1 + redshift) * _at(redshift, self.log_slope)

    def volume_slope(self, redshift: np.ndarray) -> np.ndarray:
        """``d V_C / dz``, in cubic Gpc."""
        return 4e-9 * np.pi * _at(redshift, 2 * self.log_comoving + self.log_slope)

    def redshift(self, distance: np.ndarray) -> np.ndarray:
        log_distances = self.log_comoving + np.log1p(np.exp(_LOG_REDSHIFTS))
        return np.exp(np.interp(np.log(distance), log_distances, _LOG_REDSHIFTS))


def distances(cosmology: object) -> Distances | None:
    """The table for a name or a ``repr``; None unless it is a flat Lambda-CDM cosmology."""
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
    # astropy, as in bilby: wcosmo leaves out radiation, and follows gwpopulation's backend.
    import astropy.cosmology

    if cosmology == "Planck15_LAL":
        cosmology = (67.90, 0.3065)
    if isinstance(cosmology, str):
        model = getattr(astropy.cosmology, cosmology)
    else:
        model = astropy.cosmology.FlatLambdaCDM(*cosmology)
    redshift = np.exp(_LOG_REDSHIFTS)
    slope = model.hubble_distance.value * model.inv_efunc(redshift)
    steps = np.diff(redshift) * (slope[1:] + slope[:-1]) / 2
    comoving = np.cumsum(np.concatenate([[redshift[0] * slope[0]], steps]))
    return Distances(np.log(comoving), np.log(slope))


def _at(redshift: np.ndarray, log_values: np.ndarray) -> np.ndarray:
    return np.exp(np.interp(np.log(redshift), _LOG_REDSHIFTS, log_values))
