"""The direct forecast: simulate catalogs of events like the measured ones, and fit them.

The true A is 1. An event's likelihood depends on its signed memory SNRs, and on one datum,
``x ~ N(a, 1)``, where a is its true signed SNR. Restricting x to a lattice of unit spacing changes
no expectation value by more than 1e-8, so a few thousand "outcomes" (an event and a value of x)
represent every possible event. A catalog is then a multinomial draw of outcomes, and takes the same
time to fit whatever its size.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..core.quadrature.grid import LikelihoodGrid
from ..core.quadrature.mixture import Mixture, MixtureSet, rounded_order
from ..core.quadrature.posterior import AMPLITUDE, LEVELS, MU, half_width, spread
from ..files.fit_summary import FitSummary, Simulation
from ..population.bounds import MemoryBounds
from ..population.checks.signed_snrs import SignedSnrs

SHARED = "shared_amplitude"
SIGNIFICANCES = {MU: (1, 3, 5), SHARED: (1, 3, 5), AMPLITUDE: (1,)}
BAYES_FACTOR = "log_bayes_factor"
# What the searches that stack events call a detection, after Hübner et al., arXiv:1911.12496.
LOG_BAYES_FACTOR_GOAL = 8
LARGEST_CATALOG = 10_000_000
CATALOGS = 150

_SIZE_RATIO = 2.5
_OUTCOMES = 2500
# The self-check fails if the real fit's half-width is in this tail of the simulated ones.
_RAREST = 0.01
_LATTICE = np.arange(-6, 7)

Widths = dict[str, list[float]]


class Simulator:
    """Draws catalogs of a given size, and fits them on a grid that shrinks as they grow."""

    def __init__(self, snrs: SignedSnrs, bounds: MemoryBounds, seed: int) -> None:
        self._seed, self._bounds = seed, bounds
        self._outcomes, self._probability = _outcomes(snrs)
        self.restart()

    def restart(self) -> None:
        """Return to grids that cover the whole prior, as a smaller catalog needs."""
        mu, sigma = self._bounds.mu, self._bounds.sigma
        self._grids = [LikelihoodGrid(self._outcomes, mu, limits) for limits in (sigma, (0, 0))]

    def mean_log_bayes_factor(self) -> float:
        """What one more event is expected to add to the ln Bayes factor of A = 1 to A = 0."""
        values = MixtureSet(self._outcomes).log_likelihoods(np.ones(1), np.zeros(1))
        return float(self._probability @ values[:, 0, 0])

    def half_widths(self, size: int) -> Widths:
        """The 68% half-widths from each of ``CATALOGS`` simulated catalogs of this size.

        This crops the grids to the posteriors, so call `restart` before asking for a smaller size.
        """
        rng = np.random.default_rng([self._seed, size])
        counts = rng.multinomial(size, self._probability, CATALOGS)
        population, shared = (list(grid.weighted_posteriors(counts)) for grid in self._grids)
        for grid, posteriors in zip(self._grids, (population, shared), strict=True):
            grid.crop(posteriors)
        return {
            MU: [posterior.half_width(MU) for posterior in population],
            SHARED: [posterior.half_width(MU) for posterior in shared],
            AMPLITUDE: [posterior.half_width(AMPLITUDE) for posterior in population],
        }


def _simulated_widths(simulator: Simulator, count: int) -> dict[int, Widths]:
    """Half-widths at sizes above and below the real catalog's, until every goal is bracketed."""
    size = count
    widths = {size: simulator.half_widths(size)}
    while size < LARGEST_CATALOG and not all(_goals_met(widths[size])):
        size = min(math.ceil(size * _SIZE_RATIO), LARGEST_CATALOG)
        widths[size] = simulator.half_widths(size)
    size = count
    while size > 1 and any(_goals_met(widths[size])):
        size = min(size - 1, math.ceil(size / _SIZE_RATIO))
        simulator.restart()
        widths[size] = simulator.half_widths(size)
    return dict(sorted(widths.items()))


def _goals_met(widths: Widths) -> list[bool]:
    return [
        bool(np.median(widths[name]) <= 1 / sigmas)
        for name, goals in SIGNIFICANCES.items()
        for sigmas in goals
    ]


def simulate_forecast(
    fit: FitSummary,
    snrs: SignedSnrs,
    sign_error: float,
    rates: Sequence[float],
    gain: float,
    seed: int,
) -> Simulation:
    """The half-widths against catalog size, and the events needed for each goal.

    ``sign_error`` is the relative error of the events' information, from their samples' noise.
    """
    simulator = Simulator(snrs._replace(snr=gain * snrs.snr), MemoryBounds(), seed)
    widths = _simulated_widths(simulator, len(snrs.snr))
    sizes = list(widths)
    bands = {name: [spread(widths[size][name]) for size in sizes] for name in SIGNIFICANCES}
    curves = {
        name: {key: [band[key] for band in bands[name]] for key in LEVELS} for name in SIGNIFICANCES
    }
    needed = {
        name: {
            str(sigmas): _crossing(sizes, curves[name]["median"], 1 / sigmas) for sigmas in goals
        }
        for name, goals in SIGNIFICANCES.items()
    }
    each = simulator.mean_log_bayes_factor()
    in_reach = each * LARGEST_CATALOG >= LOG_BAYES_FACTOR_GOAL
    needed[BAYES_FACTOR] = {
        str(LOG_BAYES_FACTOR_GOAL): math.ceil(LOG_BAYES_FACTOR_GOAL / each) if in_reach else None
    }
    years = {
        name: {key: [n / rate for rate in rates] if n else None for key, n in goals.items()}
        for name, goals in needed.items()
    }
    bounds, count = (
        MemoryBounds(*((low, high) for low, high in fit["bounds"].values())),
        len(snrs.snr),
    )
    today = widths[count][MU]
    if gain != 1 or bounds != MemoryBounds():
        today = Simulator(snrs, bounds, seed).half_widths(count)[MU]
    low, high = np.quantile(today, [_RAREST, 1 - _RAREST])
    return {
        "gain": gain,
        "seed": seed,
        "catalogs": CATALOGS,
        "sizes": sizes,
        "half_width": curves,
        "events_needed": needed,
        "check": {
            "n_events": count,
            "measured": half_width(fit[MU]),
            "simulated": spread(today),
            # The margin is for catalogs whose width hardly depends on the noise.
            "consistent": bool(low / 1.05 <= half_width(fit[MU]) <= high * 1.05),
        },
        "years": years,
        "relative_error": math.hypot(sign_error, _error_of_the_mean(snrs)),
        "no_answer": None,
    }


def no_simulation(gain: float, seed: int, reason: str) -> Simulation:
    """A result with the same keys as `simulate_forecast`'s, but a reason in place of numbers."""
    goals = {**SIGNIFICANCES, BAYES_FACTOR: (LOG_BAYES_FACTOR_GOAL,)}
    return {
        "gain": gain,
        "seed": seed,
        "catalogs": 0,
        "sizes": [],
        "half_width": {name: {key: [] for key in LEVELS} for name in SIGNIFICANCES},
        "events_needed": {name: dict.fromkeys(map(str, each)) for name, each in goals.items()},
        "check": None,
        "years": {name: dict.fromkeys(map(str, each)) for name, each in goals.items()},
        "relative_error": None,
        "no_answer": reason,
    }


def _information(snrs: SignedSnrs) -> np.ndarray:
    """Each event's expected Fisher information on A: its mean signed SNR, squared."""
    return (snrs.probability * snrs.snr).sum(axis=1) ** 2


def _error_of_the_mean(snrs: SignedSnrs) -> float:
    """The relative error of the mean information per event, from having only these events.

    It is at least ``1 / sqrt(N)``: real events scatter by more than their mean, even if a few
    happen to agree.
    """
    information = _information(snrs)
    return math.sqrt(max(1.0, information.var() / information.mean() ** 2) / len(information))


def _crossing(sizes: list[int], widths: list[float], goal: float) -> int | None:
    """The size from which the width stays below the goal; None if it never does."""
    above = [index for index, width in enumerate(widths) if width > goal]
    if not above:
        return sizes[0]
    if above[-1] == len(sizes) - 1:
        return None
    pair = [above[-1] + 1, above[-1]]
    return math.ceil(math.exp(np.interp(math.log(goal), np.log(widths)[pair], np.log(sizes)[pair])))


def _outcomes(snrs: SignedSnrs) -> tuple[list[Mixture], np.ndarray]:
    """Every likelihood that a future event can have, and the probability of each."""
    outcomes, probabilities = [], []
    for turn, (index, weight) in enumerate(zip(*_thinned(snrs), strict=True)):
        possible = snrs.probability[index] > 1e-9
        snr, share = snrs.snr[index, possible], snrs.probability[index, possible]
        # Events get different offsets, so that together they fill the lattice's gaps.
        offset = (turn * (math.sqrt(5) - 1) / 2) % 1 - 0.5
        data = np.unique(np.round(snr)[:, None] + _LATTICE) + offset
        density = np.exp(-((data[:, None] - snr) ** 2) / 2) @ share
        outcomes += [Mixture(snr * x, snr**2, np.log(share)) for x in data]
        probabilities.append(weight * density / density.sum())
    probability = np.concatenate(probabilities)
    return outcomes, probability / probability.sum()


def _thinned(snrs: SignedSnrs) -> tuple[np.ndarray, np.ndarray]:
    """The indices and weights of a subset of the events that gives about ``_OUTCOMES`` outcomes.

    The more informative an event, the more likely it is to be kept.
    """
    snr, probability = snrs
    count = len(snr)
    information, power = _information(snrs), (probability * snr**2).sum(axis=1)
    # The draws then depend on the events, and not on the order of their files.
    order = rounded_order(np.column_stack([information, power]))
    lattice = len(_LATTICE) + np.minimum(np.ptp(snr, axis=1), len(_LATTICE) * snr.shape[1])
    kept = math.ceil(_OUTCOMES / lattice.mean())
    if kept >= count:
        # A few events are each used several times, so that x is not too coarse for one event.
        indices = np.repeat(order, math.ceil(min(kept, 16) / count))
        return indices, np.ones(len(indices))
    shares = [part / (part.sum() + 1e-300) for part in (information, power)]
    importance = 1 / count + shares[0] + shares[1]
    cumulative = np.cumsum(importance[order])
    picks = np.searchsorted(cumulative, (np.arange(kept) + 0.5) / kept * cumulative[-1])
    places, repeats = np.unique(picks, return_counts=True)
    return order[places], repeats / importance[order[places]]
