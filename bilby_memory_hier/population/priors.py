"""The hyperpriors of the paper's Table 1, with fixed bounds on the memory."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ..core.arrays import Array
from .bounds import DEFAULT_BOUNDS, MemoryBounds

if TYPE_CHECKING:
    from bilby.core.prior import ConditionalPriorDict

QUANTILE_NAMES = ("lam_0_quantile", "lam_1_quantile")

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
_LABELS = {name: row[2] for name, row in _TABLE.items()} | {
    "mu_memory": r"$\mu_\Lambda$",
    "sigma_memory": r"$\sigma_\Lambda$",
}


def dirichlet_shares(parameters: Mapping[str, Array]) -> dict[str, Array]:
    """``lam_0`` and ``lam_1`` at their quantiles under Dir(1, 1, 1).

    ``lam_0 = 1 - sqrt(1 - u_0)`` and ``lam_1 = (1 - lam_0) u_1``.
    """
    remainder = (1 - parameters["lam_0_quantile"]) ** 0.5
    return {"lam_0": 1 - remainder, "lam_1": remainder * parameters["lam_1_quantile"]}


def with_shares(parameters: Mapping[str, Array]) -> dict[str, Array]:
    """The hyperparameters, with the two quantiles replaced by the shares."""
    others = {name: parameters[name] for name in parameters if name not in QUANTILE_NAMES}
    return others | dirichlet_shares(parameters)


def uniform_ranges(bounds: MemoryBounds = DEFAULT_BOUNDS) -> dict[str, tuple[float, float]]:
    """Table 1 as a box: the mass shares appear as their quantiles."""
    ranges = {name: (low, high) for name, (low, high, _) in _TABLE.items()}
    return ranges | {"mu_memory": bounds.mu, "sigma_memory": bounds.sigma}


def uniform_priors(bounds: MemoryBounds = DEFAULT_BOUNDS) -> "ConditionalPriorDict":
    """That box as bilby priors, for ``DirichletBrokenPowerLawTwoPeaks`` under any sampler."""
    from bilby.core.prior import ConditionalPriorDict, Uniform

    return ConditionalPriorDict(
        {
            name: Uniform(low, high, name=name, latex_label=_LABELS[name])
            for name, (low, high) in uniform_ranges(bounds).items()
        }
    )


def paper_priors(bounds: MemoryBounds = DEFAULT_BOUNDS) -> "ConditionalPriorDict":
    """Table 1 in the shares themselves, for ``joint_likelihood`` under bilby's own samplers."""
    from bilby.core.prior import ConditionalPriorDict, DirichletElement

    priors = {k: prior for k, prior in uniform_priors(bounds).items() if k not in QUANTILE_NAMES}
    for order, label in enumerate([r"$f_{\rm bpl}$", "$f_1$"]):
        priors[f"lam_{order}"] = DirichletElement(order=order, n_dimensions=3, label="lam_")
        priors[f"lam_{order}"].latex_label = label
    return ConditionalPriorDict(priors)
