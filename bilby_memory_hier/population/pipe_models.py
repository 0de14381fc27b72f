"""The paper's masses and spin magnitudes, as gwpopulation_pipe needs them."""

from ..core.arrays import Array
from ..core.errors import InputError
from .models import Dataset, DirichletBrokenPowerLawTwoPeaks, GaussianSpins


class PipeMasses(DirichletBrokenPowerLawTwoPeaks):
    """`DirichletBrokenPowerLawTwoPeaks` between the INI's ``minimum-mass`` and ``maximum-mass``.

    gwpopulation_pipe passes those only to a class with "mass" in its name.

    Parameters
    ----------
    mmin, mmax : float
        The least and the greatest mass of a black hole, in solar masses.
    """


class PipeSpins(GaussianSpins):
    """`GaussianSpins` for gwpopulation_pipe, whose prior file must then have ``amax = 1``.

    The pipe looks for ``amax`` wherever it sees ``mu_chi`` and ``sigma_chi``, yet removes it from
    the prior unless a model names it. This model names it, and is otherwise the same.
    """

    variable_names = [*GaussianSpins.variable_names, "amax"]

    def ln_prob(self, dataset: Dataset, **parameters: Array) -> Array:
        if isinstance(parameters["amax"], int | float) and parameters["amax"] != 1:
            raise InputError("PipeSpins is a distribution on [0, 1]. Set amax = 1 in the prior.")
        return super().ln_prob(dataset, **parameters)
