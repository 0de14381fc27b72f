"""From Monte Carlo sums to the catalog's likelihood: Eqs. 23, 24 and 39 to 41."""

import math
from typing import Any, NamedTuple

from ..arrays import Array
from ..importance import log_effective_samples

# Eq. 41: the penalty falls by 1 for each 5% of the threshold, so never below -20.
PENALTY_RAMP = 0.05


class Thresholds(NamedTuple):
    """The effective sample sizes below which the penalties begin. Zero turns one off."""

    event: float
    selection: float


class LogSums(NamedTuple):
    """For each group, the logs of the sums of w, of w^2, of w F and of (w F)^2.

    w is the population over the sampling prior, and F is the memory factor.
    """

    plain: Array
    plain_squared: Array
    memory: Array
    memory_squared: Array


class Estimate(NamedTuple):
    """The likelihood's parts at one point. Variances are those of the logarithms."""

    event_log_likelihoods: Array
    event_variances: Array
    event_effective_samples: Array
    event_effective_samples_without_memory: Array
    log_selection: Array
    selection_variance: Array


def estimate(
    xp: Any, events: LogSums, counts: Array, log_selection: Array, selection_variance: Array
) -> Estimate:
    """The likelihood's parts, from the events' sums and their ``counts`` of samples."""
    effective = xp.exp(log_effective_samples(events.memory, events.memory_squared))
    return Estimate(
        events.memory - xp.log(counts),
        1 / effective - 1 / counts,
        effective,
        xp.exp(log_effective_samples(events.plain, events.plain_squared)),
        log_selection,
        selection_variance,
    )


def injection_estimate(xp: Any, sums: LogSums, generated: float) -> tuple[Array, Array]:
    """log xi, and its variance, which is the inverse of Eq. 40."""
    first, second = sums.plain[0], sums.plain_squared[0]
    return first - math.log(generated), xp.exp(
        -log_effective_samples(first, second)
    ) - 1 / generated


def log_penalties(xp: Any, parts: Estimate, thresholds: Thresholds) -> tuple[Array, Array]:
    """Eq. 41 for the worst event and for the selection. Their weights are without F."""
    least = xp.min(parts.event_effective_samples_without_memory)
    # An exact selection function has no variance, and infinitely many effective samples.
    variance = parts.selection_variance
    short = variance * thresholds.selection > 1
    selection = xp.where(short, 1 / xp.where(short, variance, 1.0), thresholds.selection)
    return _ramp(xp, least, thresholds.event), _ramp(xp, selection, thresholds.selection)


def _ramp(xp: Any, effective: Array, threshold: float) -> Array:
    if threshold == 0:
        return xp.zeros_like(effective)
    return xp.where(effective < threshold, (effective / threshold - 1) / PENALTY_RAMP, 0.0)


def log_likelihood(xp: Any, parts: Estimate, thresholds: Thresholds) -> Array:
    """Eq. 24, with both penalties."""
    event, selection = log_penalties(xp, parts, thresholds)
    return xp.sum(parts.event_log_likelihoods - parts.log_selection) + event + selection


def total_variance(xp: Any, parts: Estimate) -> Array:
    """The Monte Carlo variance of Eq. 24, F included. All events share one error in xi."""
    count = parts.event_variances.shape[0]
    return xp.sum(parts.event_variances) + count**2 * parts.selection_variance


def diagnostics(xp: Any, parts: Estimate, thresholds: Thresholds) -> dict[str, Array]:
    event, selection = log_penalties(xp, parts, thresholds)
    exact = parts.selection_variance <= 0
    effective = xp.where(exact, xp.inf, 1 / xp.where(exact, 1.0, parts.selection_variance))
    return parts._asdict() | {
        "selection_effective_samples": effective,
        "event_penalty": event,
        "selection_penalty": selection,
        "variance": total_variance(xp, parts),
    }
