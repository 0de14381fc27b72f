"""Fit a memory amplitude that depends on mass: python mass_dependent.py injections.hdf events/*.h5

General relativity has mu_memory = 1 and memory_slope = 0.
"""

import sys

import bilby
from bilby.core.prior import PriorDict, Uniform
from gwpopulation.models.mass import power_law_primary_mass_ratio
from gwpopulation.models.redshift import PowerLawRedshift
from gwpopulation.vt import ResamplingVT

from bilby_memory_hier import GaussianMemory, MemoryLikelihood, load_injections, load_posteriors


class MassDependentMemory(GaussianMemory):
    """A is drawn from N(mu_memory + memory_slope ln(mass_1 / 30), sigma_memory)."""

    variable_names = ["mu_memory", "sigma_memory", "memory_slope"]

    def ln_prob(self, dataset, mu_memory, sigma_memory, memory_slope):
        mass = dataset["mass_1"]
        # The data's own array library, so that this also runs on JAX.
        log_mass = mass.__array_namespace__().log(mass / 30)
        return super().ln_prob(dataset, mu_memory + memory_slope * log_mass, sigma_memory)


def make_likelihood(injections, events):
    variables = ["mass_1", "mass_ratio", "redshift"]
    # Memory does not change which events are found, so it stays out of the selection function.
    selection = ResamplingVT(
        [power_law_primary_mass_ratio, PowerLawRedshift()],
        load_injections(injections, parameters=variables),
    )
    return MemoryLikelihood(
        load_posteriors(events, parameters=variables),
        [power_law_primary_mass_ratio, PowerLawRedshift(), MassDependentMemory()],
        selection_function=selection,
    )


PRIORS = {
    "mu_memory": Uniform(-20, 20),
    "sigma_memory": Uniform(0, 20),
    "memory_slope": Uniform(-20, 20),
    "alpha": Uniform(-2, 8),
    "beta": Uniform(-2, 8),
    "lamb": Uniform(-5, 10),
    "mmin": 3.0,
    "mmax": 300.0,
}


def fit(likelihood, priors=PRIORS, **sampler_options):
    result = bilby.run_sampler(
        likelihood,
        PriorDict(dict(priors)),
        label="mass_dependent",
        use_ratio=True,
        **sampler_options,
    )
    return result.posterior


if __name__ == "__main__":
    posterior = fit(make_likelihood(sys.argv[1], sys.argv[2:]), nlive=500)
    print(posterior[MassDependentMemory.variable_names].quantile([0.16, 0.5, 0.84]))
