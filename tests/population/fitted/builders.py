"""A catalog whose memory takes its sign from the spin, and its joint posterior by brute force.

The population has one hyperparameter, ``lean``: the mean of a Gaussian in ``cos_tilt_1``. Every
source is detected, so there is no selection.
"""

from functools import cached_property

import gwpopulation
import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logsumexp, ndtr, softmax

from bilby_memory_hier import MemoryBounds
from bilby_memory_hier.core.amplitude import MEAN, STD
from tests.population.memory_catalogs import table

BOUNDS = MemoryBounds(mu=(-4, 4), sigma=(0, 3))
WIDTH = 0.5
LEVELS = {"median": 0.5, "lower": 0.16, "upper": 0.84}


def leaning_spins(dataset, lean):
    return gwpopulation.utils.truncnorm(dataset["cos_tilt_1"], lean, WIDTH, 1, -1)


def truncated(mean, width):
    return stats.truncnorm((-1 - mean) / width, (1 - mean) / width, mean, width)


def spin_catalog(seed, events=8, samples=60, snr=1.0, blur=0.5, lean=0.5):
    """A = 1. The tilt is measured to ``blur``, so an event's samples have both signs."""
    rng, catalog = np.random.default_rng(seed), []
    for index, true in enumerate(truncated(lean, WIDTH).rvs(events, rng)):
        tilts = truncated(rng.normal(true, blur), blur).rvs(samples, rng)
        data, own = rng.normal(snr * np.sign(true)), snr * rng.lognormal(0, 0.1, samples)
        catalog.append(
            table(data * np.sign(tilts) / own, 1 / own).assign(cos_tilt_1=tilts, prior=0.5)
        )
        catalog[-1].attrs["name"] = f"SIM{index:03d}"
    return catalog


def all_found(count=200):
    tilts = 2 * (np.arange(count) + 0.5) / count - 1
    return {"cos_tilt_1": tilts, "prior": np.full(count, 0.5), "total_generated": count}


class Exact:
    """The midpoint rule in (lean, mu, sigma), with flat priors. It uses nothing of the package."""

    def __init__(self, catalog, bounds=BOUNDS, leans=(-1, 1), cells=(60, 160, 60)):
        self.catalog = catalog
        ranges = {"lean": leans, "mu_memory": bounds.mu, "sigma_memory": bounds.sigma}
        self.edges = {k: np.linspace(*ranges[k], n + 1) for k, n in zip(ranges, cells, strict=True)}
        self.lean, self.mu, self.sigma = ((x[1:] + x[:-1]) / 2 for x in self.edges.values())

    def weights(self, event, leans):
        return truncated(leans[:, None], WIDTH).pdf(event["cos_tilt_1"]) / 0.5 / len(event)

    def event_logs(self, event, mu, sigma):
        """As (lean, mu, sigma)."""
        mean, std = event[[MEAN, STD]].to_numpy().T[:, :, None, None]
        variance = std**2 + np.square(sigma)
        logs = ((mean / std) ** 2 - (mean - np.reshape(mu, (-1, 1))) ** 2 / variance) / 2
        factors = np.exp(logs) * std / variance**0.5
        return np.log(np.tensordot(self.weights(event, self.lean), factors, 1))

    def at(self, mu, sigma):
        return sum(self.event_logs(event, mu, sigma) for event in self.catalog)

    @cached_property
    def logs(self):
        return self.at(self.mu, self.sigma)

    @cached_property
    def mass(self):
        return softmax(self.logs)

    @property
    def log_evidence(self):
        return logsumexp(self.logs, b=1 / self.logs.size)

    def log_bayes_factor(self, amplitude):
        return logsumexp(self.at([amplitude], [0.0])) - logsumexp(self.at([0.0], [0.0]))

    def cdf(self, name, value, mass=None):
        mass = self.mass if mass is None else mass
        if name == "amplitude":
            return (mass.sum(axis=0) * ndtr((value - self.mu[:, None]) / self.sigma)).sum()
        others = tuple(axis for axis, key in enumerate(self.edges) if key != name)
        return np.interp(value, self.edges[name], np.append(0, np.cumsum(mass.sum(axis=others))))

    def misses(self, summary, names=("mu_memory", "sigma_memory", "amplitude"), mass=None):
        """The largest error in probability of the summary's quantiles."""
        return max(
            abs(self.cdf(name, summary[name][key], mass) - level)
            for name in names
            for key, level in LEVELS.items()
        )

    def draws(self, count=400):
        """Of the population without memory, at evenly spaced probabilities, with ``ln_bf_N``."""
        below = np.append(0, np.cumsum(softmax(self.at([0.0], [0.0]))))
        leans = np.interp((np.arange(count) + 0.5) / count, below, self.edges["lean"])
        logs = (np.log(self.weights(event, leans).sum(axis=1)) for event in self.catalog)
        return pd.DataFrame({"lean": leans} | {f"ln_bf_{i}": x for i, x in enumerate(logs)})

    def joint_draws(self, count=2000):
        """Of all three, as a sampler that had the memory would find them."""
        rng = np.random.default_rng(0)
        levels = (np.arange(count) + rng.random(count)) / count
        cells = np.unravel_index(np.searchsorted(np.cumsum(self.mass), levels), self.mass.shape)
        return pd.DataFrame(
            {
                name: rng.uniform(edges[index], edges[index + 1])
                for (name, edges), index in zip(self.edges.items(), cells, strict=True)
            }
        )


def sample_jointly(catalog, bounds=BOUNDS, chains=250, steps=1200):
    """Metropolis draws of (lean, mu, sigma) from Eq. 24 itself, with no reweighting."""
    tilts, mean, std = np.stack([event[["cos_tilt_1", MEAN, STD]].T for event in catalog], axis=1)
    low, high = np.transpose([(-1, 1), bounds.mu, bounds.sigma])

    def log_posterior(points):
        lean, mu, sigma = points.clip(low, high).T[:, :, None, None]
        variance = std**2 + sigma**2
        logs = (mean / std) ** 2 - (mean - mu) ** 2 / variance - ((tilts - lean) / WIDTH) ** 2
        terms = np.exp(logs / 2) * std / variance**0.5
        area = ndtr((1 - lean) / WIDTH) - ndtr((-1 - lean) / WIDTH)
        total = np.log(terms.sum(axis=2) / area[:, 0]).sum(axis=1)
        return np.where(((low < points) & (points < high)).all(axis=1), total, -np.inf)

    rng, kept = np.random.default_rng(0), []
    points = rng.uniform(low, high, (chains, 3))
    logs = log_posterior(points)
    for step in range(steps):
        # Steps of many sizes, and jumps between the modes, which have opposite signs.
        moved = points + rng.normal(size=points.shape) * rng.lognormal(-1.2, 0.7, (chains, 1))
        moved[:, :2] *= rng.choice([-1, 1], (chains, 1), p=[0.2, 0.8])
        new = log_posterior(moved)
        accepted = np.log(rng.random(chains)) < new - logs
        points, logs = np.where(accepted[:, None], moved, points), np.where(accepted, new, logs)
        kept += [points] * (step >= steps // 3)
    return pd.DataFrame(np.vstack(kept), columns=["lean", "mu_memory", "sigma_memory"])
