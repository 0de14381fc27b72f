"""One sample's source parameters, in the form that LAL takes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import lal
from bilby.gw.conversion import bilby_to_lalsimulation_spins

from ..core.errors import InputError, WaveformFailure

_SPIN_PARAMETERS = ("a_1", "tilt_1", "phi_12", "a_2", "tilt_2", "phi_jl")
PARAMETERS = ("mass_1", "mass_2", "luminosity_distance", *_SPIN_PARAMETERS, "theta_jn", "phase")


@dataclass(frozen=True)
class Binary:
    """One sample's source parameters, in the form that LAL takes.

    Attributes
    ----------
    parameters : dict
        bilby's parameters: ``mass_1``, ``mass_2``, ``luminosity_distance``, ``a_1``, ``a_2``,
        ``tilt_1``, ``tilt_2``, ``phi_12``, ``phi_jl``, ``theta_jn`` and ``phase``.
    masses : tuple of float
        The two detector-frame masses, in kg.
    spins : tuple of float
        The dimensionless spins at the reference frequency: x, y and z of the first black hole and
        then of the second, with z along the orbital angular momentum.
    distance : float
        The luminosity distance, in metres.
    inclination : float
        The angle from the orbital angular momentum to the line of sight, at the reference
        frequency.
    phase : float
        The orbital phase at the reference frequency.
    """

    parameters: dict[str, float]
    masses: tuple[float, float]
    spins: tuple[float, ...]
    distance: float
    inclination: float
    phase: float

    @classmethod
    def from_parameters(cls, given: Mapping[str, float], reference_frequency: float) -> "Binary":
        """Convert one sample from bilby's parameters.

        Parameters
        ----------
        given : mapping
            The sample. Any other parameters in it are ignored.
        reference_frequency : float
            The frequency at which the spins are given, in Hz.

        Returns
        -------
        Binary

        Raises
        ------
        InputError
            If a parameter is missing.
        RuntimeError
            If a value is one that no binary can have.
        """
        if missing := [name for name in PARAMETERS if name not in given]:
            raise InputError(f"The waveform needs {', '.join(missing)}, which the sample lacks.")
        parameters = {name: float(given[name]) for name in PARAMETERS}
        for name, value in parameters.items():
            if not math.isfinite(value) or (name in PARAMETERS[:3] and value <= 0):
                raise WaveformFailure(f"{name} is {value}")
        masses = parameters["mass_1"] * lal.MSUN_SI, parameters["mass_2"] * lal.MSUN_SI
        try:
            inclination, *spins = bilby_to_lalsimulation_spins(
                mass_1=masses[0],
                mass_2=masses[1],
                reference_frequency=reference_frequency,
                **{name: parameters[name] for name in PARAMETERS[3:]},
            )
        except RuntimeError as error:
            raise WaveformFailure(f"the spins are not valid: {error}") from error
        distance = parameters["luminosity_distance"] * 1e6 * lal.PC_SI
        return cls(parameters, masses, tuple(spins), distance, inclination, parameters["phase"])

    @property
    def total_mass(self) -> float:
        """The total detector-frame mass, in solar masses."""
        return sum(self.masses) / lal.MSUN_SI

    @property
    def mass_seconds(self) -> float:
        """The total detector-frame mass in seconds, ``G M / c^3``."""
        return self.total_mass * lal.MTSUN_SI

    @property
    def precesses(self) -> bool:
        """Whether either spin has a component in the orbital plane."""
        return any(self.spins[:2] + self.spins[3:5])

    def __str__(self) -> str:
        return ", ".join(f"{name}={value:.6g}" for name, value in self.parameters.items())


def probe_binary() -> Binary:
    """An ordinary binary without spin, for finding out a model's conventions."""
    parameters = dict(mass_1=48, mass_2=32, luminosity_distance=500, theta_jn=1.0, phase=0.4)
    return Binary.from_parameters(dict.fromkeys(PARAMETERS, 0.0) | parameters, 20.0)


def ordinary_binaries(
    total_mass: float, precessing: bool, reference_frequency: float
) -> Iterator[Binary]:
    """Three binaries within 20% of a total mass, far from any model's edges."""
    for number, scale in enumerate((1.0, 1.19, 0.84)):
        heavier = scale * total_mass * (0.6 + 0.02 * number)
        yield Binary.from_parameters(
            dict(
                mass_1=heavier,
                mass_2=scale * total_mass - heavier,
                luminosity_distance=500,
                a_1=0.5,
                a_2=0.3,
                tilt_1=1.0 + 0.2 * number if precessing else 0.0,
                tilt_2=2.0 if precessing else math.pi,
                phi_12=1.0 + number,
                phi_jl=2.0 + number,
                theta_jn=0.9 + 0.6 * number,
                phase=0.4 + number,
            ),
            reference_frequency,
        )
