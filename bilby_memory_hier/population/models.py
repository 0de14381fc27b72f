"""The paper's population (Appendix A) as gwpopulation models, for any of its backends."""

from collections.abc import Mapping
from typing import Any

from gwpopulation.models.redshift import PowerLawRedshift
from gwpopulation.models.spin import iid_spin_orientation_gaussian_isotropic

from ..core.arrays import Array, namespace
from ..core.errors import InputError
from ..core.joint import densities, normalisation
from ..core.joint.normalisation import MASS_NAMES, MAXIMUM_MASS, MAXIMUM_REDSHIFT, MINIMUM_MASS
from .priors import QUANTILE_NAMES, with_shares

Dataset = Mapping[str, Array]

#: The paper's tilts, which are gwpopulation's ``iid_spin_orientation_gaussian_isotropic``.
spin_tilts = iid_spin_orientation_gaussian_isotropic


def _plain(value: Array) -> Array:
    """A NumPy scalar as a Python float, which arrays of every library accept."""
    return float(value) if isinstance(value, float) else value


class LogModel:
    """A model defined by its log density, which gwpopulation 1.4 uses directly."""

    variable_names: list[str]

    def ln_prob(self, dataset: Dataset, **parameters: Array) -> Array:
        raise NotImplementedError

    def __call__(self, dataset: Dataset, **parameters: Array) -> Array:
        log_density = self.ln_prob(dataset, **parameters)
        return namespace(log_density).exp(log_density)

    def _own(self, parameters: Dataset) -> tuple[Any, dict[str, Array]]:
        return normalisation.scalars({name: parameters[name] for name in self.variable_names})


class BrokenPowerLawTwoPeaks(LogModel):
    """``p(m_1) p(q | m_1)``: a broken power law with two Gaussian peaks, and ``q^beta``.

    Eqs. 32 to 35. ``lam_0`` is the power law's share and ``lam_1`` the first peak's.
    """

    variable_names = [*MASS_NAMES, "beta"]

    def __init__(self, mmin: float = MINIMUM_MASS, mmax: float = MAXIMUM_MASS) -> None:
        if not 0 < mmin < mmax:
            raise InputError(f"The mass range needs 0 < mmin < mmax, not [{mmin}, {mmax}].")
        self.mmin, self.mmax = float(mmin), float(mmax)

    def ln_prob(self, dataset: Dataset, **parameters: Array) -> Array:
        scalar_xp, p = self._own(parameters)
        xp = namespace(dataset["mass_1"], p["beta"])
        mass, ratio = xp.asarray(dataset["mass_1"]), xp.asarray(dataset["mass_ratio"])
        inside = densities.has_masses_within(mass, ratio, self.mmin, self.mmax)
        mass, ratio = xp.where(inside, mass, self.mmax), xp.where(inside, ratio, 1.0)
        log_mass = xp.log(mass / self.mmin)
        c = normalisation.mass_coefficients(scalar_xp, p, self.mmin, self.mmax)
        first = densities.primary_mass(xp, densities.Mass._make(map(_plain, c)), mass, log_mass)
        second = densities.mass_ratio(xp, _plain(p["beta"]), xp.log(ratio), log_mass)
        log_density = xp.log(first[0] * second[0] / log_mass) + first[1] + second[1]
        possible = xp.asarray(normalisation.is_mass_distribution(p))
        return xp.where(inside & possible, log_density, -xp.inf)


class DirichletBrokenPowerLawTwoPeaks(BrokenPowerLawTwoPeaks):
    """The same, sampled in ``lam_0_quantile`` and ``lam_1_quantile``.

    Uniform priors on [0, 1] for these two give the three shares a flat Dirichlet prior, also
    under samplers that cannot read a conditional prior.
    """

    variable_names = [*normalisation.SHAPE_NAMES, *QUANTILE_NAMES, "beta"]

    def _own(self, parameters: Dataset) -> tuple[Any, dict[str, Array]]:
        xp, own = super()._own(parameters)
        return xp, with_shares(own)


class GaussianSpins(LogModel):
    """``p(a_1) p(a_2)``: one Gaussian on [0, 1], of mean ``mu_chi`` and width ``sigma_chi``."""

    variable_names = ["mu_chi", "sigma_chi"]

    def ln_prob(self, dataset: Dataset, **parameters: Array) -> Array:
        scalar_xp, p = self._own(parameters)
        xp = namespace(dataset["a_1"], p["mu_chi"])
        first, second = xp.asarray(dataset["a_1"]), xp.asarray(dataset["a_2"])
        shape = densities.spin_magnitudes(
            _plain(p["mu_chi"]),
            _plain(0.5 / p["sigma_chi"] ** 2),
            *densities.middle_and_gap(first, second),
        )
        log_density = shape - _plain(normalisation.log_spin_integral(scalar_xp, p))
        return xp.where(densities.has_pair_within(first, second, 0, 1), log_density, -xp.inf)


class PaperRedshift(PowerLawRedshift):
    """gwpopulation's power law in 1 + z, with the paper's range and cosmology (Eq. 36)."""

    def __init__(self, z_max: float = MAXIMUM_REDSHIFT) -> None:
        super().__init__(z_max=z_max, cosmo_model="Planck15_LAL")


def paper_models() -> list[Any]:
    """The factors of Eq. 30, for ``bilby.hyper.model.Model``."""
    return [BrokenPowerLawTwoPeaks(), PaperRedshift(), spin_tilts, GaussianSpins()]
