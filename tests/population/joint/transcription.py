"""The paper's joint likelihood, transcribed directly into JAX: log densities and logsumexp.

It shares no code with the package. The benchmarks time it, and the tests compare with it.
"""

import jax
import jax.numpy as jnp
import numpy as np
from astropy.cosmology import FlatLambdaCDM
from jax.scipy.special import logsumexp, ndtr
from jax.scipy.stats import norm

jax.config.update("jax_enable_x64", True)

COLUMNS = ("mass_1", "mass_ratio", "redshift", "a_1", "a_2", "cos_tilt_1", "cos_tilt_2", "prior")
MEMORY = ("memory_amplitude_mean", "memory_amplitude_std")
COSMOLOGY = FlatLambdaCDM(H0=67.90, Om0=0.3065)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(100)
REDSHIFTS = 1.25 * (_NODES + 1)
VOLUMES = 1.25 * _WEIGHTS * COSMOLOGY.differential_comoving_volume(REDSHIFTS).value


def log_truncated_normal(x, mean, width, low, high):
    mass = ndtr((high - mean) / width) - ndtr((low - mean) / width)
    return norm.logpdf(x, mean, width) - jnp.log(mass)


def power_integral(slope, low, high):
    return (high ** (slope + 1) - low ** (slope + 1)) / (slope + 1)


def log_population(x, p):
    """Eqs. 30 to 38."""
    m, q, z, corner = x["mass_1"], x["mass_ratio"], x["redshift"], p["break_mass"]
    step = corner ** (p["alpha_2"] - p["alpha_1"])
    area = power_integral(-p["alpha_1"], 3.0, corner)
    area += step * power_integral(-p["alpha_2"], corner, 300.0)
    above = jnp.log(step) - p["alpha_2"] * jnp.log(m)
    power_law = jnp.where(m < corner, -p["alpha_1"] * jnp.log(m), above) - jnp.log(area)
    last = 1 - p["lam_0"] - p["lam_1"]
    components = [
        jnp.log(p["lam_0"]) + power_law,
        jnp.log(p["lam_1"]) + log_truncated_normal(m, p["mpp_1"], p["sigpp_1"], 3, 300),
        jnp.log(last) + log_truncated_normal(m, p["mpp_2"], p["sigpp_2"], 3, 300),
    ]
    total = jnp.logaddexp(jnp.logaddexp(*components[:2]), components[2])
    total += p["beta"] * jnp.log(q) - jnp.log(power_integral(p["beta"], 3 / m, 1.0))
    total += (p["lamb"] - 1) * jnp.log1p(z) + x["log_volume"]
    total -= jnp.log(jnp.sum((1 + REDSHIFTS) ** (p["lamb"] - 1) * VOLUMES))
    aligned = jnp.log(p["xi_spin"])
    for body in "12":
        aligned += log_truncated_normal(x[f"cos_tilt_{body}"], p["mu_spin"], p["sigma_spin"], -1, 1)
        total += log_truncated_normal(x[f"a_{body}"], p["mu_chi"], p["sigma_chi"], 0, 1)
    total += jnp.logaddexp(jnp.log((1 - p["xi_spin"]) / 4), aligned)
    return jnp.where((m * q >= 3) & (m <= 300) & (z <= 2.5), total, -jnp.inf)


def log_memory(x, p):
    """Eq. 23's Gaussian, times w if that is given, and else over its value with no memory."""
    mean, std = (x[name] for name in MEMORY)
    spread = jnp.sqrt(std**2 + p["sigma_memory"] ** 2)
    if "log_w" in x:
        return x["log_w"] + norm.logpdf(mean, p["mu_memory"], spread)
    return norm.logpdf(mean, p["mu_memory"], spread) - norm.logpdf(mean, 0.0, std)


def log_penalty(effective, threshold):
    return jnp.minimum(0.0, (effective - threshold) / (0.05 * threshold))


def parts(p, data):
    events, found, generated = data
    log_w = log_population(events, p) - jnp.log(events["prior"]) + events.get("log_own", 0)
    log_found = log_population(found, p) - jnp.log(found["prior"])
    log_total = logsumexp(log_found)
    squares = jnp.exp(logsumexp(2 * log_found) - 2 * log_total)
    return {
        "events": logsumexp(log_w + log_memory(events, p), axis=1) - jnp.log(log_w.shape[1]),
        "event_effective": jnp.exp(2 * logsumexp(log_w, axis=1) - logsumexp(2 * log_w, axis=1)),
        "selection": log_total - jnp.log(generated),
        "selection_effective": 1 / (squares - 1 / generated),
    }


def log_likelihood(p, data, thresholds=None):
    """Eqs. 24 and 41."""
    found = parts(p, data)
    count = len(found["events"])
    event, selection = thresholds or (count, 4 * count)
    penalty = log_penalty(found["event_effective"].min(), event)
    penalty += log_penalty(found["selection_effective"], selection)
    return found["events"].sum() - count * found["selection"] + penalty


def prepare(posteriors, injections):
    """The ``data`` argument, for events of equal length."""
    events = {name: np.stack([frame[name] for frame in posteriors]) for name in COLUMNS + MEMORY}
    found = {name: injections[name] for name in COLUMNS}
    for x in (events, found):
        x["log_volume"] = np.log(COSMOLOGY.differential_comoving_volume(x["redshift"]).value)
    return jax.tree.map(jnp.asarray, (events, found, float(injections["total_generated"])))
