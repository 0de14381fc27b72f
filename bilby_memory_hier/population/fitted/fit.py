"""The memory's posterior, summed over the draws L of a population's fit.

The memory is not in the selection function. So, for draws that were sampled without it::

    p(mu, sigma) ~ mean_L prod_events sum_samples w(L) exp(excess) F(mu, sigma)

where w is the population over the sampling prior, times W, normalised within each event.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core.columns import PAPER
from ...core.importance import MAX_PARETO_K, effective_count, pareto_k
from ...core.quadrature.draw_grid import Conditionals, DrawGrid, resampled
from ...core.quadrature.mixture import Mixture, even_slices
from ...core.quadrature.posterior import MU, PARAMETERS, SIGMA, Interval
from ...files.fit_summary import PaperEstimate
from ..memory_fit import MemoryFit, TemplateChoice
from .table import BATCH, DrawTable

# With fewer, a quantile's error from the draws can pass a tenth of its half-width.
MIN_EFFECTIVE_DRAWS = 100
# Of a half-width: the draws' noise in a quantile above which a reader is warned.
_NOTABLE_ERROR = 0.1
# Fewer draws cannot tell their own noise.
_FEWEST_FOR_AN_ERROR = 20
_TINY = 1e-300


class _Reweighted(NamedTuple):
    """Draws of the joint posterior, and each event's sample weights at them, (draws, samples)."""

    indices: np.ndarray
    probabilities: np.ndarray
    weights: list[np.ndarray]


class PopulationFit(MemoryFit):
    """The posterior of the memory's mean and spread, with the population summed over.

    It has all that a `MemoryFit` has, and its ``samples`` have the hyperparameters too. A Bayes
    factor is None if too few of the population's draws count under one of its hypotheses.

    Attributes
    ----------
    effective_draws : float
        How many of the population's draws count once the memory has weighted them.
    warnings : list of str
        What a reader should know before quoting the fit.
    """

    kind = "Joint"

    def __init__(
        self, table: DrawTable, choice: TemplateChoice, seed: int, log_weights: np.ndarray
    ) -> None:
        # The log weights are the draws' under the population alone, with no memory.
        self.table, self.bounds, self.seed, self._choice = table, table.bounds, seed, choice
        self.template, self.notes = choice.fitted, list(choice.notes)
        self.subset = table.draws.subset(table.count)
        self._drawn, self._log_weights = table.events[choice.fitted], log_weights
        self.grid: DrawGrid = self.grid_within(self.bounds.mu, self.bounds.sigma)
        # With a known term in the template, the sum is not 1 where there is no memory.
        self.log_no_memory = self.grid.log_likelihoods(np.zeros(1), np.zeros(1)).item()
        self.grid.log_weights = self._log_weights = log_weights - self.log_no_memory
        self.posterior = self.grid.posterior()
        self.conditionals = Conditionals(self.grid, self.posterior)
        self.draw_probabilities = self.conditionals.draw_probabilities
        self.effective_draws = effective_count(self.draw_probabilities)
        self.warnings: list[str] = []

    def grid_within(self, mu: tuple[float, float], sigma: tuple[float, float]) -> DrawGrid:
        return DrawGrid(self._drawn, self._log_weights, mu, sigma)

    @property
    def n_events(self) -> int:
        return len(self._drawn)

    @property
    def effective_share(self) -> float:
        """The share of the draws that stay effective once the memory has weighted them."""
        return min(1.0, self.effective_draws / effective_count(self.subset.weights))

    def _is_enough(self, effective: float) -> bool:
        return effective >= min(MIN_EFFECTIVE_DRAWS, effective_count(self.subset.weights) / 2)

    @cached_property
    def problems(self) -> list[str]:
        """Why the fit cannot be trusted. It is empty for a sound fit."""
        if self.effective_share >= 0.5:
            return []
        count = f"{self.effective_draws:.0f} of the population's {self.table.count:,} draws"
        if not self._is_enough(self.effective_draws):
            cause = f"only {count} stay effective"
        elif (shape := pareto_k(np.log(self.draw_probabilities + _TINY))) > MAX_PARETO_K:
            cause = f"{count} stay effective, and their weights' Pareto k is {shape:.2f}"
        else:
            return []
        return [
            f"The memory changes the population too much for its fit to be reused: {cause}. Sample "
            "the two jointly, with --injections or fit_joint, or add the memory to your own run."
        ]

    @cached_property
    def _draw_variances(self) -> tuple[np.ndarray, np.ndarray]:
        return self.table.draws.variances(self.subset, self._pulls)

    @cached_property
    def _pulls(self) -> np.ndarray:
        return self.conditionals.pulls()

    @property
    def draw_variances(self) -> np.ndarray:
        """Each quantile's variance from the population's finite draws, as (PARAMETERS, LEVELS)."""
        return np.add(*self._draw_variances)

    @property
    def subset_error(self) -> float:
        """The largest rms change of a quantile, in half-widths, if every draw were used."""
        return self._in_half_widths(self._draw_variances[0])

    @property
    def draw_error(self) -> float:
        """The same, if the population had been sampled without end."""
        return self._in_half_widths(self.draw_variances)

    def _in_half_widths(self, variances: np.ndarray) -> float:
        widths = np.array([self.posterior.half_width(name) or math.inf for name in PARAMETERS])
        return float((np.sqrt(variances) / widths[:, None]).max())

    @cached_property
    def _shares_at(self) -> tuple[np.ndarray, np.ndarray]:
        """Each draw's share of the likelihood with no memory, and under general relativity."""
        return self.grid.draw_shares(0, 0), self.grid.draw_shares(1, 0)

    def _is_known(self, *shares: np.ndarray) -> bool:
        return self._is_enough(min(map(effective_count, shares)))

    @property
    def log_bayes_factor(self) -> float | None:
        return super().log_bayes_factor if self._is_known(self._shares_at[0]) else None

    @property
    def log_bayes_factor_memory(self) -> float | None:
        if not (self._reaches_no_memory and self._is_known(*self._shares_at)):
            return None
        return self.grid.log_likelihoods(np.ones(1), np.zeros(1)).item()

    @property
    def log_bayes_factor_variance(self) -> float:
        """The draws' part of the variance of ``log_bayes_factor_memory``."""
        none, general_relativity = self._shares_at
        found = self.table.draws.variances(self.subset, general_relativity - none)
        return float(sum(found))

    @cached_property
    def _paper_fit(self) -> "PopulationFit | None":
        if not self._choice.with_paper:
            return None
        choice = TemplateChoice(PAPER, False, [])
        return PopulationFit(self.table, choice, self.seed, self._log_weights)

    @cached_property
    def paper(self) -> PaperEstimate | None:  # type: ignore[override]
        """The estimate with the paper's template, where that is not the one fitted."""
        return self._paper_fit.estimate() if self._paper_fit else None

    def rough_results(self) -> list[str]:
        """Warnings on the results for which few of the draws count.

        Returns
        -------
        list of str
        """
        shared = Conditionals(*self._shared).draw_probabilities
        counts = {"The shared amplitude": effective_count(shared)}
        if self._paper_fit:
            counts["The estimate with the paper's template"] = self._paper_fit.effective_draws
        warnings = [
            f"{name} is rough: it rests on {count:.0f} effective draws of the population."
            for name, count in counts.items()
            if not self._is_enough(count)
        ]
        if self.draw_error > _NOTABLE_ERROR or self.effective_draws < _FEWEST_FOR_AN_ERROR:
            warnings.append(
                f"The population's draws are too few: {self.effective_draws:.0f} are effective, so "
                "the answer may lack some of the population's uncertainty. Use more of them."
            )
        if not self._is_known(*self._shares_at):
            warnings.append(
                "The Bayes factor is not known: too few of the population's draws fit both A = 0 "
                "and A = 1. The memory-only fit has one."
            )
        return warnings

    @cached_property
    def hyperparameters(self) -> dict[str, Interval]:
        """The interval of each of the population's hyperparameters, given the memory."""
        return self.table.draws.intervals(self.subset, self.draw_probabilities)

    def _draw(self, count: int, rng: np.random.Generator) -> pd.DataFrame:
        memory = super()._draw(count, rng)
        mu, sigma, levels = memory[MU].to_numpy(), memory[SIGMA].to_numpy(), rng.random(count)
        chosen = np.empty(count, dtype=int)
        for rows in even_slices(count, 1000):
            below = np.cumsum(self.conditionals.given(mu[rows], sigma[rows]), axis=1, dtype=float)
            chosen[rows] = (below < levels[rows, None] * below[:, -1:]).sum(axis=1)
        return self.table.draws.table.iloc[chosen].reset_index(drop=True).join(memory)

    @cached_property
    def _reweighted(self) -> _Reweighted:
        indices, probabilities = resampled(self.draw_probabilities, BATCH)
        return _Reweighted(indices, probabilities, self.table.batch(indices).weights)

    def sample_shares(self, mu: np.ndarray, sigma: np.ndarray) -> Iterator[np.ndarray]:
        """Each sample's share of its event's likelihood, averaged over the population.

        Parameters
        ----------
        mu, sigma : numpy.ndarray
            Pairs of values within the posterior. The population is the one that each implies.

        Returns
        -------
        iterator of numpy.ndarray
            For each event, of shape (pairs, samples).
        """
        indices, probabilities, weights = self._reweighted
        given = self.conditionals.given(mu, sigma)[:, indices]
        given = given * (probabilities / self.draw_probabilities[indices])
        given /= given.sum(axis=1, keepdims=True)
        for samples, own in zip(self.table.samples[self.template], weights, strict=True):
            factors = samples.relative_terms(mu, sigma)
            yield factors * ((given / (factors @ own.T + _TINY)) @ own)

    @cached_property
    def effective_samples(self) -> list[float]:
        """Each event's effective samples at the memory's medians, under the median population."""
        mu, sigma = (np.array([self.quantile(name, 0.5)]) for name in (MU, SIGMA))
        sizes, weights = [], self._reweighted.weights
        for samples, own in zip(self.table.samples[self.template], weights, strict=True):
            both = own * samples.relative_terms(mu, sigma)
            sizes.append(float(np.median([effective_count(row) for row in both])))
        return sizes

    @cached_property
    def events(self) -> Sequence[Mixture]:  # type: ignore[override]
        """Each event's samples, with their weights averaged over the fitted population."""
        events, (_, probabilities, weights) = [], self._reweighted
        for samples, own in zip(self.table.samples[self.template], weights, strict=True):
            mean = probabilities @ own
            score, precision, excess = (column[mean > 0] for column in samples)
            logs = np.log(mean[mean > 0]) + excess
            events.append(Mixture(score, precision, logs - np.logaddexp.reduce(logs)))
        return events
