"""Samples and their ``prior``, in the variables that a population model is written in.

Where a model leaves a variable out, the population is given a fixed distribution in it, the same
for events and injections: spins that are isotropic and flat in magnitude, mass ratios that are
flat, and redshifts uniform in comoving volume and source-frame time. A model in ``chi_eff`` takes
the other spin variables from that distribution too.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.columns import SOURCE_COLUMNS
from ...core.errors import InputError
from .cosmology import Distances, tabulate
from .spins import Largest, isotropic_density, secondary_share

COMPONENT_SPINS = SOURCE_COLUMNS[3:]
ALIGNED_SPINS = ("chi_1", "chi_2")
EFFECTIVE_SPINS = ("chi_eff", "chi_p")
# Each source-frame mass over mass_1, as a function of the mass ratio.
MASS_FACTORS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mass_1": np.ones_like,
    "chirp_mass": lambda q: q**0.6 / (1 + q) ** 0.2,
    "total_mass": lambda q: 1 + q,
    "mass_2": lambda q: q,
}
_MASSES = (*MASS_FACTORS, *(f"{name}_detector" for name in MASS_FACTORS))
_DISTANCES = ("redshift", "luminosity_distance")
VARIABLES = (
    *(*_MASSES, "mass_ratio", *_DISTANCES),
    *(*COMPONENT_SPINS, *ALIGNED_SPINS, *EFFECTIVE_SPINS),
)
# gwpopulation's rates count sources out to this redshift, if no model says otherwise.
_REFERENCE_REDSHIFT = 2.3


@dataclass(frozen=True)
class Measure:
    """The variables in which a density is written. Any other column is a function of them."""

    mass: str
    second_mass: str | None
    distance: str | None
    spins: tuple[str, ...]

    @classmethod
    def of(cls, names: Collection[str], where: str = "The population") -> "Measure":
        """Choose independent variables among these names, preferring component masses and spins."""
        masses = [name for name in _MASSES if name in names]
        if not masses:
            raise InputError(f"{where} has no mass among its variables, {', '.join(names)}.")
        second = "mass_ratio" if "mass_ratio" in names else None
        if second is None and len(masses) > 1:
            second = masses[0].replace("mass_1", "mass_2")
            if second == masses[0] or second not in masses:
                raise InputError(
                    f"{where} is written in {' and '.join(masses)}. Use one mass with mass_ratio, "
                    "or mass_1 with mass_2."
                )
        distance = next((name for name in _DISTANCES if name in names), None)
        return cls(masses[0], second, distance, _independent_spins(names, where))

    @classmethod
    def of_part(cls, names: Collection[str]) -> "Measure":
        """The same for a part of a population, which need not have a mass."""
        return cls.of(names if any(name in names for name in _MASSES) else [*names, "mass_1"])


def _independent_spins(names: Collection[str], where: str) -> tuple[str, ...]:
    kinds = (COMPONENT_SPINS, ALIGNED_SPINS, EFFECTIVE_SPINS)
    present = [found for kind in kinds if (found := tuple(n for n in kind if n in names))]
    if len(present) > 1 and present[0] not in kinds:
        raise InputError(
            f"{where} mixes the spin variables {', '.join(sum(present, ()))}, which have no known "
            "joint prior. Use magnitudes and tilts, or chi_1 and chi_2, or chi_eff and chi_p."
        )
    return present[0] if present else ()


def checked_parameters(parameters: str | Iterable[str] | None) -> tuple[str, ...]:
    """The variables asked for, which are ``SOURCE_COLUMNS`` by default."""
    if parameters is None:
        return SOURCE_COLUMNS
    names = tuple(dict.fromkeys([parameters] if isinstance(parameters, str) else parameters))
    if unknown := [name for name in names if name not in VARIABLES]:
        raise InputError(
            f"No sampling prior is known for {', '.join(unknown)}. A population can be written in "
            f"{', '.join(VARIABLES)}. In Python, columns= keeps any other column."
        )
    Measure.of(names)
    return names


@dataclass
class Binaries:
    """Samples in ``mass_1``, ``mass_ratio``, ``redshift`` and the spin variables that are known.

    ``values["prior"]`` is the density in those three and in ``spins``.

    ``where`` names their source in messages, and ``largest`` holds the upper limits of the two spin
    magnitudes, if they are known.
    """

    values: dict[str, np.ndarray]
    spins: tuple[str, ...]
    where: str
    largest: Largest | None = None
    known_cosmology: Distances | None = None

    @classmethod
    def from_table(
        cls,
        table: Mapping[str, np.ndarray],
        where: str,
        measure: Measure | None = None,
        largest: Largest | None = None,
    ) -> "Binaries":
        """From source-frame columns with a ``prior``, which is a density in ``measure``."""
        measure = measure or Measure.of([name for name in VARIABLES if name in table], where)
        if measure.distance != "redshift" or not measure.second_mass or "detector" in measure.mass:
            raise InputError(
                f"{where} needs the columns mass_1 (in the source frame), mass_ratio or mass_2, "
                "and redshift."
            )
        second = table[measure.second_mass]
        ratio = second if measure.second_mass == "mass_ratio" else second / table["mass_1"]
        values = {
            "mass_1": table[measure.mass] / MASS_FACTORS[measure.mass](ratio),
            "mass_ratio": ratio,
            **{name: table[name] for name in ("redshift", *measure.spins)},
        }
        binaries = cls(values, measure.spins, where, largest)
        values["prior"] = table["prior"] * binaries._mass_jacobian(measure)
        return binaries

    @cached_property
    def cosmology(self) -> Distances:
        # The LVK's injections and population fits use this one.
        return self.known_cosmology or tabulate("Planck15_LAL")

    def in_variables(self, names: Collection[str]) -> dict[str, np.ndarray]:
        """These columns, and ``prior`` as a density in the independent ones among them."""
        measure, columns = Measure.of(names), {name: self.column(name) for name in names}
        prior = self.values["prior"] / self._mass_jacobian(measure)
        if measure.distance == "luminosity_distance":
            prior = prior / self.cosmology.luminosity_slope(self.values["redshift"])
        elif measure.distance is None:
            grid = np.linspace(0, _REFERENCE_REDSHIFT, 1001)[1:]
            total = self._volume(grid).sum() * grid[0]
            prior = prior * total / self._volume(self.values["redshift"])
        if set(measure.spins) != set(self.spins):
            values, largest = self.values | columns, self.spin_limits
            prior = prior * isotropic_density(measure.spins, values, largest)
            prior = prior / isotropic_density(self.spins, values, largest)
        return columns | {"prior": prior}

    def column(self, name: str) -> np.ndarray:
        """One of ``VARIABLES``, derived from the others if need be."""
        values, ratio = self.values, self.values["mass_ratio"]
        if name in values:
            return values[name]
        if name in _MASSES:
            return values["mass_1"] * self._mass_factor(name)
        if name == "luminosity_distance":
            return self.cosmology.luminosity_distance(values["redshift"])
        has_components = set(COMPONENT_SPINS) <= set(values)
        if name in ALIGNED_SPINS and has_components:
            return values[f"a_{name[-1]}"] * values[f"cos_tilt_{name[-1]}"]
        if name == "chi_eff" and (has_components or set(ALIGNED_SPINS) <= set(values)):
            return (self.column("chi_1") + ratio * self.column("chi_2")) / (1 + ratio)
        if name == "chi_p" and has_components:
            first, second = (
                values[f"a_{i}"] * np.sqrt(1 - values[f"cos_tilt_{i}"] ** 2) for i in "12"
            )
            return np.maximum(first, secondary_share(ratio) * second)
        if self.spins == ALIGNED_SPINS:
            raise InputError(
                f"{self.where} has aligned spins, so it says nothing of {name}. Fit a population "
                "in chi_eff or without spins (--model), or use a precessing analysis."
            )
        raise InputError(
            f"{self.where} has no column {name} that varies, and the population model needs it. "
            f"Its spin variables are: {', '.join(self.spins) or 'none'}."
        )

    def _mass_factor(self, name: str) -> np.ndarray:
        factor = MASS_FACTORS[name.removesuffix("_detector")](self.values["mass_ratio"])
        return factor * (1 + self.values["redshift"]) if "detector" in name else factor

    def _mass_jacobian(self, measure: Measure) -> np.ndarray:
        """``|d(mass, second_mass) / d(mass_1, mass_ratio)|``, at a fixed redshift."""
        factor = self._mass_factor(measure.mass)
        is_ratio = measure.second_mass in ("mass_ratio", None)
        return factor if is_ratio else factor**2 * self.values["mass_1"]

    def _volume(self, redshift: np.ndarray) -> np.ndarray:
        return self.cosmology.volume_slope(redshift) / (1 + redshift)

    @property
    def spin_limits(self) -> Largest:
        """The spins' upper limits: ``largest``, or else 0.99, or 1 if a sample is above that."""
        if self.largest:
            return self.largest
        seen = max((np.abs(self.values[n]).max() for n in self.spins if "cos" not in n), default=0)
        return (0.99, 0.99) if seen <= 0.99 else (1.0, 1.0)
