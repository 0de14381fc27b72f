"""Simulated memory columns, and a brute-force posterior to compare fits with."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp, ndtr

from bilby_memory_hier.core.amplitude import LOG_WEIGHT, MEAN, STD


def table(mean, std, **attrs):
    mean, std = np.broadcast_arrays(np.atleast_1d(mean).astype(float), std)
    log_weight = (mean / std) ** 2 / 2 - np.log(2 * np.pi / std**2) / 2
    frame = pd.DataFrame({MEAN: mean, STD: std, LOG_WEIGHT: log_weight})
    frame.attrs.update(attrs)
    return frame


def with_template(event, name, shift):
    """The event with a template's columns, whose likelihood at A is the paper's at A - shift."""
    columns = {MEAN: event[MEAN] + shift, STD: event[STD], LOG_WEIGHT: event[LOG_WEIGHT]}
    return event.assign(**{f"{name}_{key}": values for key, values in columns.items()})


def simulated_event(rng, std, amplitude=1.0, samples=200, right_sign=1.0, scatter=0.3, blur=0.0):
    """An event whose truth is one more draw from the distribution of its samples.

    `right_sign` is the share of the commoner sign. `blur` is the part of the memory's unit
    vector that differs from sample to sample.
    """
    snr = np.exp(scatter * rng.normal(size=samples + 1)) / std
    sign = np.where(rng.random(samples + 1) < right_sign, 1.0, -1.0)
    shared = np.sqrt(1 - blur**2)
    data = amplitude * sign[0] * shared * snr[0] + rng.normal()
    ratio = sign[1:] * shared * data + blur * rng.normal(size=samples)
    return table(ratio / snr[1:], 1 / snr[1:])


def simulated_catalog(seed, events, std, mean=1.0, width=0.0, spread=0.4, **event):
    rng = np.random.default_rng(seed)
    catalog = []
    for index in range(events):
        own_std = std * np.exp(spread * rng.normal())
        catalog.append(simulated_event(rng, own_std, rng.normal(mean, width), **event))
        catalog[-1].attrs["name"] = f"SIM{index:03d}"
    return catalog


def plain_log_likelihood(catalog, mu, sigma):
    """Eq. 23 as printed, a ratio of two Gaussians, on a (mu, sigma) mesh."""
    total = np.zeros((len(mu), len(sigma)))
    for event in catalog:
        mean, std = event[[MEAN, STD]].dropna().to_numpy().T
        for column, width in enumerate(sigma):
            variance = std**2 + width**2
            log_f = (mean / std) ** 2 - (mean - mu[:, None]) ** 2 / variance
            log_f = (log_f - np.log(variance / std**2)) / 2
            total[:, column] += logsumexp(log_f, axis=1) - np.log(len(mean))
    return total


class BruteForce:
    """The midpoint rule on given cell edges."""

    def __init__(self, catalog, mu_edges, sigma_edges):
        self.edges = {"mu_memory": mu_edges, "sigma_memory": sigma_edges}
        self.mu, self.sigma = ((edges[1:] + edges[:-1]) / 2 for edges in self.edges.values())
        log_mass = plain_log_likelihood(catalog, self.mu, self.sigma)
        log_mass += np.log(np.outer(np.diff(mu_edges), np.diff(sigma_edges)))
        self.log_integral = logsumexp(log_mass)
        self.mass = np.exp(log_mass - self.log_integral)

    def cdf(self, name, value):
        if name == "amplitude":
            return (self.mass * ndtr((value - self.mu[:, None]) / self.sigma)).sum()
        marginal = self.mass.sum(axis=1 if name == "mu_memory" else 0)
        return np.interp(value, self.edges[name], np.append(0, np.cumsum(marginal)))


def graded(low, high, centre, scale, count):
    """Edges that crowd around `centre`."""
    ends = np.arcsinh((np.array([low, high]) - centre) / scale)
    return centre + scale * np.sinh(np.linspace(*ends, count))
