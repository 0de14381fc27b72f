"""Choose a small random subset of the samples that gives nearly the same likelihood.

For hyperparameters near the posterior, most samples have almost no weight. Each is kept with a
chance in proportion to its influence on the likelihood, and its weight is divided by that chance,
so every sum stays unbiased.
"""

from collections.abc import Iterable

import numpy as np

from ..importance import effective_count
from .blocks import BLOCK
from .estimate import PENALTY_RAMP
from .problem import Prepared, Problem, subset

# This share of the influence is spread evenly, for hyperparameters far from the given draws.
_EVEN_SHARE = 0.1
# A group whose effective size is within this factor of triggering the penalty may trigger it at
# nearby hyperparameters.
_NEAR = 1.25


def n_samples(problem: Problem) -> int:
    return int(problem.events.layout.sizes.sum() + problem.injections.layout.sizes.sum())


def thinned(
    problem: Problem,
    log_weights: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]],
    size: int,
    rng: np.random.Generator,
) -> Problem:
    """The problem on about ``size`` of its samples.

    ``log_weights`` gives three arrays for each of some draws from the posterior: log w of the
    events' slots, the same with the memory factor, and log w of the injections' slots.
    """
    # A sample's share of its group's sum is the slope of the log sum in its log weight.
    events, injections, count = problem.events, problem.injections, len(problem.counts)
    squares = [np.zeros(each.features.shape[1]) for each in (events, injections)]
    for plain, with_memory, found in log_weights:
        shares = events.shares(plain)[0]
        squares[0] += (shares if with_memory is plain else events.shares(with_memory)[0]) ** 2
        _add_penalty(squares[0], events, shares, problem.thresholds.event)
        shares = injections.shares(found)[0]
        squares[1] += (count * shares) ** 2
        _add_penalty(squares[1], injections, shares, problem.thresholds.selection)
    of_events, of_injections = _influences(events, squares[0]), _influences(injections, squares[1])
    scale = _scale(np.concatenate([of_events, of_injections]), size)
    return problem._replace(
        events=_drawn(events, scale * of_events, rng),
        injections=_drawn(injections, scale * of_injections, rng),
    )


def _add_penalty(
    squares: np.ndarray, samples: Prepared, shares: np.ndarray, threshold: float
) -> None:
    """Add the penalty's slope in each log weight, squared, for groups that nearly set it."""
    effective = np.array([effective_count(x) for x in np.split(shares, samples.layout.starts[1:])])
    for group in np.flatnonzero(effective < _NEAR * min(effective.min(), threshold)):
        slots, size = samples.layout.slots(group), effective[group]
        slope = size / (PENALTY_RAMP * threshold) * shares[slots] * (2 + size * shares[slots])
        squares[slots] += slope**2


def _influences(samples: Prepared, squares: np.ndarray) -> np.ndarray:
    """The root of each slot's summed squared slopes, mixed with the mean of its group."""
    influences = np.zeros(len(squares))
    for slots in map(samples.layout.slots, range(len(samples.layout.sizes))):
        own = np.sqrt(squares[slots])
        influences[slots] = (1 - _EVEN_SHARE) * own + _EVEN_SHARE * own.mean()
    return influences


def _scale(influences: np.ndarray, size: float) -> float:
    """The factor that makes chances, none above 1, which add up to ``size``."""
    ordered = np.sort(influences[influences > 0])[::-1]
    if len(ordered) <= size:
        return 1 / ordered[-1]
    scales = (size - np.arange(len(ordered))) / np.cumsum(ordered[::-1])[::-1]
    return float(scales[np.argmax(scales * ordered <= 1)])


def _drawn(samples: Prepared, wanted: np.ndarray, rng: np.random.Generator) -> Prepared:
    """Draw the subset by systematic sampling along one feature, so that its range is covered."""
    chances, kept = np.ones(len(wanted)), []
    for slots in map(samples.layout.slots, range(len(samples.layout.sizes))):
        # Round up to whole blocks, since padding costs as much as samples.
        size = BLOCK * np.ceil(np.minimum(wanted[slots], 1).sum() / BLOCK)
        chances[slots] = np.minimum(_scale(wanted[slots], size) * wanted[slots], 1)
        order = slots.start + np.argsort(samples.features[1, slots])
        steps = np.floor(np.cumsum(chances[order]) + rng.uniform())
        kept.append(order[np.diff(steps, prepend=0) > 0])
    return subset(samples, kept, chances)
