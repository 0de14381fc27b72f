"""Hyperparameters for tests of the joint likelihood."""

import numpy as np

from bilby_memory_hier.population.priors import uniform_ranges, with_shares
from bilby_memory_hier.population.simulate import TRUTH

POINT = {**TRUTH, "mu_memory": 0.7, "sigma_memory": 1.3}


def prior_draws(count, seed):
    rng = np.random.default_rng(seed)
    return [
        with_shares({name: rng.uniform(*limits) for name, limits in uniform_ranges().items()})
        for _ in range(count)
    ]
