"""The sampling priors that a user can name: gwpopulation_pipe's, with its defaults first."""

from typing import Any

_FLAT: tuple[str, dict[str, Any]] = ("Uniform", {})

PRIOR_CHOICES: dict[str, dict[str, dict[str, tuple[str, dict[str, Any]]]]] = {
    "mass": {
        "flat-detector-components": {"mass_1": _FLAT, "mass_2": _FLAT},
        "flat-source-components": {"mass_1_source": _FLAT, "mass_2_source": _FLAT},
        "flat-detector-chirp-mass-ratio": {"chirp_mass": _FLAT, "mass_ratio": _FLAT},
    },
    "distance": {
        "comoving": {"redshift": ("UniformSourceFrame", {})},
        "euclidean": {"luminosity_distance": ("PowerLaw", {"alpha": 2})},
    },
    "spin": {"component": dict.fromkeys(("a_1", "a_2", "cos_tilt_1", "cos_tilt_2"), _FLAT)},
}
