"""Hyperparameters for tests of the joint likelihood."""

import numpy as np

from bilby_memory_hier.population.priors import uniform_priors, with_shares
from bilby_memory_hier.population.simulate import TRUTH

POINT = {**TRUTH, "mu_memory": 0.7, "sigma_memory": 1.3}


def prior_draws(count, seed):
    rng, priors = np.random.default_rng(seed), uniform_priors().items()
    return [
        with_shares({name: prior.rescale(rng.uniform()) for name, prior in priors})
        for _ in range(count)
    ]
