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
        """The logarithm of the model's density.

        Parameters
        ----------
        dataset : dict or DataFrame
            The samples.
        **parameters
            The hyperparameters that ``variable_names`` lists.

        Returns
        -------
        array
            One value for each sample, which is ``-inf`` outside the model's support.
        """
        raise NotImplementedError

    def __call__(self, dataset: Dataset, **parameters: Array) -> Array:
        """The model's density.

        Parameters
        ----------
        dataset : dict or DataFrame
            The samples.
        **parameters
            The hyperparameters that ``variable_names`` lists.

        Returns
        -------
        array
            The exponential of `ln_prob`.
        """
        log_density = self.ln_prob(dataset, **parameters)
        return namespace(log_density).exp(log_density)

    def _own(self, parameters: Dataset) -> tuple[Any, dict[str, Array]]:
        """The namespace of this model's hyperparameters, and their values in it."""
        return normalisation.scalars({name: parameters[name] for name in self.variable_names})


class BrokenPowerLawTwoPeaks(LogModel):
    r"""The paper's mass model: a broken power law with two Gaussian peaks (Eqs. 32 to 35).

    It reads ``mass_1``, in the source frame, and ``mass_ratio``:

    .. math::

        p(m_1) &= \lambda_0 \, p_{\rm bpl}(m_1) + \lambda_1 \, \mathcal{N}(m_1 | \mu_1, \sigma_1)
        + (1 - \lambda_0 - \lambda_1) \, \mathcal{N}(m_1 | \mu_2, \sigma_2) \\
        p(q | m_1) &\propto q^\beta, \quad m_{\min} / m_1 \leq q \leq 1

    Each of the three components is normalised between ``mmin`` and ``mmax``. The power law is
    continuous, and goes as :math:`m_1^{-\alpha_1}` below its break and :math:`m_1^{-\alpha_2}`
    above. The hyperparameters are ``alpha_1``, ``alpha_2`` and ``break_mass``; the peaks' means
    ``mpp_1`` and ``mpp_2``, and widths ``sigpp_1`` and ``sigpp_2``; the shares ``lam_0`` and
    ``lam_1``; and ``beta``.

    Parameters
    ----------
    mmin, mmax : float
        The least and the greatest mass of a black hole, in solar masses.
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
    """`BrokenPowerLawTwoPeaks`, with its shares given by their quantiles.

    It takes ``lam_0_quantile`` and ``lam_1_quantile`` in place of ``lam_0`` and ``lam_1``: see
    `with_shares`. Uniform priors on [0, 1] for these give the three shares a flat Dirichlet prior,
    even under a sampler that cannot read a conditional prior, such as bilby-numpyro.

    Parameters
    ----------
    mmin, mmax : float
        The least and the greatest mass of a black hole, in solar masses.
    """

    variable_names = [*normalisation.SHAPE_NAMES, *QUANTILE_NAMES, "beta"]

    def _own(self, parameters: Dataset) -> tuple[Any, dict[str, Array]]:
        xp, own = super()._own(parameters)
        return xp, with_shares(own)


class GaussianSpins(LogModel):
    r"""The paper's spin magnitudes: both from one Gaussian, truncated to [0, 1] (Eq. 38).

    .. math::

        p(a_1, a_2) = \prod_{i=1}^2 \mathcal{N}_{[0, 1]}(a_i | \mu_\chi, \sigma_\chi)

    It reads ``a_1`` and ``a_2``. Its hyperparameters are ``mu_chi`` and ``sigma_chi``, which is a
    standard deviation, and not a variance as in gwpopulation's Beta model.
    """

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
    r"""gwpopulation's ``PowerLawRedshift``, with the paper's range and cosmology (Eq. 36).

    .. math::

        p(z) \propto (1 + z)^{\lambda - 1} \frac{dV_c}{dz}

    It reads ``redshift``, and its hyperparameter is ``lamb``. The cosmology is ``Planck15_LAL``.

    Parameters
    ----------
    z_max : float
        The greatest redshift.
    """

    def __init__(self, z_max: float = MAXIMUM_REDSHIFT) -> None:
        super().__init__(z_max=z_max, cosmo_model="Planck15_LAL")


def paper_models() -> list[Any]:
    """The paper's astrophysical population (Appendix A, Eq. 30), as gwpopulation models.

    Returns
    -------
    list
        The models of the masses, redshift, spin tilts and spin magnitudes, for
        ``bilby.hyper.model.Model``. The tilts' is gwpopulation's
        ``iid_spin_orientation_gaussian_isotropic``, which this module calls ``spin_tilts``. The
        memory is not among them.
    """
    return [BrokenPowerLawTwoPeaks(), PaperRedshift(), spin_tilts, GaussianSpins()]
