"""The hyperpriors of the paper's Table 1, with fixed bounds on the memory."""

from collections.abc import Mapping

from bilby.core.prior import ConditionalPriorDict, DirichletElement, Uniform

from ..core.arrays import Array
from .bounds import DEFAULT_BOUNDS, MemoryBounds

SHARE_NAMES = ("lam_0", "lam_1")
QUANTILE_NAMES = ("lam_0_quantile", "lam_1_quantile")
# The likelihood changes fastest where a width is below this value, so samplers take finer steps
# there.
WIDTH_SCALES = {"sigpp_1": 1.0, "sigpp_2": 2.0, "sigma_spin": 0.2}

_TABLE = {
    "alpha_1": (-4.0, 12.0, r"$\alpha_1$"),
    "alpha_2": (-4.0, 12.0, r"$\alpha_2$"),
    "break_mass": (20.0, 50.0, r"$m_b$"),
    "mpp_1": (5.0, 20.0, r"$\mu_1$"),
    "sigpp_1": (0.05, 6.0, r"$\sigma_1$"),
    "mpp_2": (25.0, 60.0, r"$\mu_2$"),
    "sigpp_2": (0.05, 10.0, r"$\sigma_2$"),
    "lam_0_quantile": (0.0, 1.0, r"$u_0$"),
    "lam_1_quantile": (0.0, 1.0, r"$u_1$"),
    "beta": (-2.0, 7.0, r"$\beta$"),
    "lamb": (-10.0, 10.0, r"$\lambda_z$"),
    "xi_spin": (0.0, 1.0, r"$1 - f_{\rm iso}$"),
    "mu_spin": (-1.0, 1.0, r"$\mu_\theta$"),
    "sigma_spin": (0.05, 10.0, r"$\sigma_\theta$"),
    "mu_chi": (0.0, 0.7, r"$\mu_\chi$"),
    "sigma_chi": (0.01, 1.0, r"$\sigma_\chi$"),
}


def dirichlet_shares(first: Array, second: Array) -> dict[str, Array]:
    """``lam_0`` and ``lam_1`` at their quantiles under Dir(1, 1, 1).

    ``lam_0 = 1 - sqrt(1 - u_0)`` and ``lam_1 = (1 - lam_0) u_1``.
    """
    remainder = (1 - first) ** 0.5
    return {"lam_0": 1 - remainder, "lam_1": remainder * second}


def with_shares(parameters: Mapping[str, Array]) -> dict[str, Array]:
    r"""Convert the quantiles of `DirichletBrokenPowerLawTwoPeaks` to the mass model's shares.

    .. math::

        \lambda_0 = 1 - \sqrt{1 - u_0}, \qquad \lambda_1 = (1 - \lambda_0) \, u_1

    If :math:`u_0` and :math:`u_1` are uniform on [0, 1], the three shares are flat Dirichlet.

    Parameters
    ----------
    parameters : dict or DataFrame
        Hyperparameters, with ``lam_0_quantile`` and ``lam_1_quantile``.

    Returns
    -------
    dict
        The same, with ``lam_0`` and ``lam_1`` in their place.
    """
    others = {name: parameters[name] for name in parameters if name not in QUANTILE_NAMES}
    return others | dirichlet_shares(*(parameters[name] for name in QUANTILE_NAMES))


def memory_priors(bounds: MemoryBounds = DEFAULT_BOUNDS) -> dict[str, Uniform]:
    """The bounds as bilby priors."""
    return {
        "mu_memory": Uniform(*bounds.mu, "mu_memory", r"$\mu_\Lambda$"),
        "sigma_memory": Uniform(*bounds.sigma, "sigma_memory", r"$\sigma_\Lambda$"),
    }


def uniform_priors(bounds: MemoryBounds = DEFAULT_BOUNDS) -> ConditionalPriorDict:
    """`paper_priors`, with the mass model's shares as two uniform quantiles.

    Every prior is then uniform, which suits any sampler. Use these with
    `DirichletBrokenPowerLawTwoPeaks`.

    Parameters
    ----------
    bounds : MemoryBounds
        The ranges of ``mu_memory`` and ``sigma_memory``.

    Returns
    -------
    bilby.core.prior.ConditionalPriorDict
        With ``lam_0_quantile`` and ``lam_1_quantile`` in place of ``lam_0`` and ``lam_1``.
    """
    priors = {name: Uniform(low, high, name, label) for name, (low, high, label) in _TABLE.items()}
    return ConditionalPriorDict(priors | memory_priors(bounds))


def paper_priors(bounds: MemoryBounds = DEFAULT_BOUNDS) -> ConditionalPriorDict:
    """The hyperpriors of the paper's Table 1, for `fit_joint` and bilby's own samplers.

    The shares ``lam_0`` and ``lam_1`` are flat Dirichlet, and the rest are uniform. Unlike the
    paper's, the memory's bounds do not scale with the data.

    Parameters
    ----------
    bounds : MemoryBounds
        The ranges of ``mu_memory`` and ``sigma_memory``.

    Returns
    -------
    bilby.core.prior.ConditionalPriorDict
        A prior for each hyperparameter of `paper_models`, and for the memory's two.
    """
    priors = {name.removesuffix("_quantile"): each for name, each in uniform_priors(bounds).items()}
    for order, label in enumerate([r"$f_{\rm bpl}$", "$f_1$"]):
        priors[f"lam_{order}"] = DirichletElement(order=order, n_dimensions=3, label="lam_")
        priors[f"lam_{order}"].latex_label = label
    return ConditionalPriorDict(priors)
