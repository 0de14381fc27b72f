"""The density of an event's sampling prior in the population's variables.

Each function gives one factor, up to a constant, or raises ``UnknownPrior``.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ...files.results.prior_text import Call
from .conversion import ALIGNED_SPINS, MASS_FACTORS
from .cosmology import Distances, distances
from .spins import Largest, aligned_density
from .variables import spin_names

Priors = Mapping[str, Call]
Variables = Mapping[str, np.ndarray]


class UnknownPrior(Exception):
    """The file's priors do not determine this factor. The message says why."""


def _gaussian(x: np.ndarray, mu: float, sigma: float) -> np.ndarray:
    return np.exp(-(((x - mu) / sigma) ** 2) / 2)


_SHAPES: dict[str, tuple[Callable[..., np.ndarray], tuple[str, ...]]] = {
    "Uniform": (np.ones_like, ()),
    "PowerLaw": (np.power, ("alpha",)),
    "LogUniform": (np.reciprocal, ()),
    "Sine": (np.sin, ()),
    "Cosine": (np.cos, ()),
    "UniformInComponentsChirpMass": (np.array, ()),
    "UniformInComponentsMassRatio": (lambda q: (1 + q) ** 0.4 / q**1.2, ()),
    "Beta": (
        lambda x, a, b, low, high: (x - low) ** (a - 1) * (high - x) ** (b - 1),
        ("alpha", "beta", "minimum", "maximum"),
    ),
    **dict.fromkeys(
        ("Gaussian", "Normal", "TruncatedGaussian", "TruncatedNormal"), (_gaussian, ("mu", "sigma"))
    ),
}
_DEFAULTS = {"minimum": 0, "maximum": 1}

# Each mass parameter is m_1^k g(q). The entries are k, g and d ln g / dq.
_MASSES: dict[str, tuple[int, Callable, Callable]] = {
    "mass_1": (1, MASS_FACTORS["mass_1"], lambda q: 0.0),
    "mass_2": (1, MASS_FACTORS["mass_2"], lambda q: 1 / q),
    "total_mass": (1, MASS_FACTORS["total_mass"], lambda q: 1 / (1 + q)),
    "chirp_mass": (1, MASS_FACTORS["chirp_mass"], lambda q: 0.6 / q - 0.2 / (1 + q)),
    "mass_ratio": (0, lambda q: q, lambda q: 1 / q),
    "symmetric_mass_ratio": (0, lambda q: q / (1 + q) ** 2, lambda q: 1 / q - 2 / (1 + q)),
}


def mass_density(priors: Priors, variables: Variables, cosmology: Distances) -> np.ndarray:
    """``p(m_1, q | z) = p(x) p(y) |d(x, y) / d(m_1, q)|``, for the two sampled x and y."""
    names = [name for name in priors if name.removesuffix("_source") in _MASSES]
    if len(names) != 2:
        raise UnknownPrior(_count_problem(names, "two mass parameters"))
    mass, ratio = variables["mass_1"], variables["mass_ratio"]
    density, powers, slopes = 1 / mass, [], []
    for name in names:
        power, factor, log_slope = _MASSES[name.removesuffix("_source")]
        frame = 1 if name.endswith("_source") else 1 + variables["redshift"]
        value = (frame * mass) ** power * factor(ratio)
        density = density * value * _shape(name, priors[name], value)
        powers.append(power)
        slopes.append(log_slope(ratio))
    return density * np.abs(powers[0] * slopes[1] - powers[1] * slopes[0])


def distance_density(priors: Priors, variables: Variables, cosmology: Distances) -> np.ndarray:
    """``p(z) = p(d_L) d d_L / dz``, in the ``cosmology`` that gave the file its redshifts."""
    names = [name for name in ("luminosity_distance", "redshift") if name in priors]
    if len(names) != 1:
        raise UnknownPrior(_count_problem(names, "luminosity_distance or redshift"))
    name, prior, redshift = names[0], priors[names[0]], variables["redshift"]
    distance, jacobian = cosmology.luminosity_distance(redshift), np.ones_like(redshift)
    if name == "luminosity_distance":
        jacobian = cosmology.luminosity_slope(redshift)
    if prior.kind not in ("UniformSourceFrame", "UniformComovingVolume"):
        return _shape(name, prior, redshift if name == "redshift" else distance) * jacobian
    declared = prior.arguments.get("cosmology")
    own = cosmology if declared is None else distances(declared)
    if own is None:
        raise UnknownPrior(f"its cosmology, {declared}, is not a known flat one")
    if name == "luminosity_distance":
        redshift = own.redshift(distance)
        jacobian = jacobian / own.luminosity_slope(redshift)
    dilation = 1 + redshift if prior.kind == "UniformSourceFrame" else 1
    return own.volume_slope(redshift) / dilation * jacobian


def spin_density(priors: Priors, variables: Variables, cosmology: Distances) -> np.ndarray:
    """The product over the magnitudes and cos tilts, or over an aligned run's two spins."""
    density = np.ones_like(variables["redshift"])
    for name in spin_names(variables):
        angle = name.removeprefix("cos_")
        if name in priors and priors[name].kind == "AlignedSpin":
            density = density * aligned_density(variables[name], _largest_magnitude(priors, name))
        elif name in priors:
            density = density * _shape(name, priors[name], variables[name])
        elif angle not in priors:
            raise UnknownPrior(_count_problem([], angle))
        elif priors[angle].kind != "Sine":
            tilt = np.arccos(variables[name])
            density = density * _shape(angle, priors[angle], tilt) / np.sin(tilt)
    return density


def largest_spins(priors: Priors) -> Largest | None:
    """The upper limits of the two spin magnitudes, if the priors give them."""
    for names in (("a_1", "a_2"), ALIGNED_SPINS):
        with suppress(UnknownPrior):
            if all(name in priors for name in names):
                return _largest_magnitude(priors, names[0]), _largest_magnitude(priors, names[1])
    return None


def _largest_magnitude(priors: Priors, name: str) -> float:
    arguments = priors[name].arguments
    if priors[name].kind == "AlignedSpin":
        defaults = {"a_prior": (0, 1), "z_prior": (-1, 1)}
        magnitudes, cosines = (_flat_range(arguments.get(key, defaults[key])) for key in defaults)
        if magnitudes is None or magnitudes[0] != 0 or cosines != (-1, 1):
            raise UnknownPrior(f"its prior on {name} is not that of flat, isotropic spins")
        arguments = {"maximum": magnitudes[1]}
    limits = [arguments.get("maximum"), arguments.get("minimum", 0)]
    if not all(isinstance(limit, int | float) for limit in limits) or not any(limits):
        raise UnknownPrior(f"its prior on {name} does not give its maximum as a number")
    return min(1.0, float(np.abs(np.array(limits)).max()))


def _flat_range(prior: Any) -> tuple[Any, Any] | None:
    """The range of a Uniform prior that is another's argument, as text or as bilby's JSON."""
    if isinstance(prior, dict):
        prior = Call(prior.get("__name__", ""), prior.get("kwargs", {}))
    if isinstance(prior, Call) and prior.kind == "Uniform":
        return prior.arguments.get("minimum"), prior.arguments.get("maximum")
    return prior if isinstance(prior, tuple) else None


def _shape(name: str, prior: Call, value: np.ndarray) -> np.ndarray:
    """One of bilby's priors at these values, up to a constant."""
    if prior.kind not in _SHAPES:
        raise UnknownPrior(f"its prior on {name}, {prior.kind}, is of a kind that is not known")
    function, keys = _SHAPES[prior.kind]
    arguments = [prior.arguments.get(key, _DEFAULTS.get(key)) for key in keys]
    if not all(isinstance(argument, int | float) for argument in arguments):
        raise UnknownPrior(f"its prior on {name} does not give {', '.join(keys)} as numbers")
    return function(value, *arguments)


def _count_problem(names: list[str], wanted: str) -> str:
    if not names:
        return f"it records no prior on {wanted}"
    return f"it records priors on {', '.join(names)}, and not on exactly {wanted}"
