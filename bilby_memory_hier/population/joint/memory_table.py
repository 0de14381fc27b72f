"""The memory, added to draws of the population by the table that ``--population`` uses too."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...core.importance import effective_sample_size, log_mean_weight
from ...core.joint.normalisation import MEMORY_NAMES
from ..bounds import MemoryBounds
from ..fitted.build import fit_table
from ..fitted.draws import Draws
from ..fitted.fit import PopulationFit
from ..fitted.table import DrawTable, Ranges
from ..memory_fit import TemplateChoice
from .convergence import Sampled
from .posterior import Likelihood
from .sample_weights import SampleWeights

# The memory is sampled too if its weights leave a smaller share of the draws effective.
LEAST_EFFECTIVE_SHARE = 0.5


class MemoryTable(NamedTuple):
    """Turns a sampler's draws of the population into the memory's posterior, on the grid."""

    posteriors: Sequence[Any]
    weights: SampleWeights
    bounds: MemoryBounds
    template: str
    seed: int

    def fit(self, sampled: Sampled) -> PopulationFit:
        """The memory's posterior from a sampler's draws, whether or not they have the memory."""
        population = sampled.samples.drop(columns=list(MEMORY_NAMES), errors="ignore")
        has_memory = MEMORY_NAMES[0] in sampled.samples
        effective = sampled.diagnostics["min_effective_samples"]
        draws = Draws(population, list(population), effective=max(1.0, effective))
        choice = TemplateChoice.of(self.posteriors, self.template)
        ranges = Ranges(self.bounds.mu, self.bounds.sigma) if has_memory else None
        table = DrawTable(
            self.posteriors, self.weights, draws, self.bounds, choice.templates, ranges
        )
        return fit_table(table, choice, self.seed, least_share=LEAST_EFFECTIVE_SHARE)


def with_memory(alone: Sampled, fit: PopulationFit, likelihood: Likelihood) -> Sampled | None:
    """Joint draws from those of the population alone. None if too few would stay effective.

    Each row gets a draw of the memory from the table's posterior. Its weight is then the memory's
    likelihood under its own population, over the table's mean of that. The rows are resampled
    in their order, so they keep their number and still run chain after chain.
    """
    if fit.effective_share < LEAST_EFFECTIVE_SHARE:
        return None
    count, rng = len(alone.samples), np.random.default_rng(fit.seed)
    memory = pd.DataFrame(fit.posterior.draws(count, rng))[list(MEMORY_NAMES)]
    samples = alone.samples.join(memory)
    logs = np.array([float(likelihood.log_likelihood(row)) for row in samples.to_dict("records")])
    of_table = fit.posterior.log_likelihoods(*memory.to_numpy().T)
    log_weights = logs - alone.log_likelihoods - of_table
    if (share := effective_sample_size(log_weights) / count) < LEAST_EFFECTIVE_SHARE:
        return None
    below = np.cumsum(np.exp(log_weights - log_weights.max()))
    rows = np.searchsorted(below, below[-1] * (np.arange(count) + rng.random()) / count)
    found = alone.diagnostics.copy()
    found["effective_share"] = share
    if "log_evidence" in found:
        of_memory = fit.posterior.log_integral - fit.bounds.log_area + log_mean_weight(log_weights)
        found["log_evidence"] += of_memory
        variance = found["log_evidence_error"] ** 2 + max(0.0, 1 / share - 1) / count
        found["log_evidence_error"] = math.sqrt(variance)
    return Sampled(samples.iloc[rows].reset_index(drop=True), logs[rows], found, alone.problems)
