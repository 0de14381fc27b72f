"""The memory-only fit: the posterior of (mu_memory, sigma_memory), integrated on a grid.

With each event's astrophysical prior left as it was, Eqs. 23 and 24 become::

    log L(mu, sigma) = sum_events log sum_samples weight F(mu, sigma)

An event's weights sum to 1, so L is 1 at (0, 0), where there is no memory.
"""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..core.amplitude import MEAN
from ..core.columns import COMPLETED, PAPER, template_name
from ..core.digits import interval_text
from ..core.quadrature.compression import compress
from ..core.quadrature.grid import LikelihoodGrid
from ..core.quadrature.mixture import Mixture, MixtureSet
from ..core.quadrature.posterior import MU, PARAMETERS
from ..files.fit_summary import GridSummary, PaperEstimate, SharedAmplitude
from .bounds import DEFAULT_BOUNDS, MemoryBounds
from .checks.background import Background, measure_background
from .checks.background_text import background_lines, background_warnings
from .event_samples import event_name, event_samples, template_note, template_used

logger = logging.getLogger(__name__)

_DRAWS = 10_000


class MemoryFit:
    """The posterior of ``mu_memory``, ``sigma_memory`` and a new event's ``amplitude``.

    Attributes
    ----------
    template
        The template that was fitted: ``paper`` if no event has the one that was asked for.
    paper
        The estimate with the paper's template, where that is not the one fitted.
    notes
        Says so if some events lack the template.
    background
        What the events' time slides say, if they have any.
    """

    background: Background | None = None

    def __init__(
        self,
        events: Sequence[Mixture],
        bounds: MemoryBounds,
        seed: int = 0,
        template: str = PAPER,
        paper: PaperEstimate | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self.events, self.bounds, self.seed = events, bounds, seed
        self.template, self.paper, self.notes = template, paper, list(notes)
        self.mixtures = [compress(event, bounds.mu, bounds.sigma[1]) for event in events]
        self.grid = LikelihoodGrid(self.mixtures, bounds.mu, bounds.sigma)
        self.posterior = self.grid.posterior()

    def cdf(self, name: str, value: float) -> float:
        """The posterior probability that the named quantity is below ``value``."""
        return self.posterior.cdf(name, value)

    def quantile(self, name: str, probability: float) -> float:
        """The value below which the named quantity has this posterior probability."""
        return self.posterior.quantile(name, probability)

    @property
    def log_bayes_factor(self) -> float:
        """Of this population model, with these bounds, to no memory."""
        return self.posterior.log_integral - self.bounds.log_area

    @cached_property
    def log_bayes_factor_memory(self) -> float:
        """Of A = 1 in every event to no memory."""
        return float(MixtureSet(self.events).log_likelihoods(np.ones(1), np.zeros(1)).sum())

    @cached_property
    def shared_amplitude(self) -> SharedAmplitude:
        """The posterior of one A for all events: mu_memory at sigma_memory = 0."""
        posterior = LikelihoodGrid(self.mixtures, self.bounds.mu, (0, 0)).posterior()
        return {**posterior.interval(MU), "edges": posterior.edges_reached()}

    @property
    def edges(self) -> list[str]:
        """The bounds that the posterior reaches. sigma_memory = 0 is not one: it is physical."""
        return self.posterior.edges_reached()

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Seeded draws, for plotting. No quantile that the fit reports comes from them."""
        return pd.DataFrame(self.posterior.draws(_DRAWS, np.random.default_rng(self.seed)))

    @cached_property
    def summary(self) -> GridSummary:
        """The median, ``lower`` (16%) and ``upper`` (84%) of each quantity, and the priors."""
        return {
            "n_events": len(self.events),
            "template": self.template,
            **self.posterior.intervals(),
            "paper": self.paper,
            "background": self.background.summary if self.background else None,
            "log_bayes_factor": self.log_bayes_factor,
            "bounds": {f"{name}_memory": list(pair) for name, pair in asdict(self.bounds).items()},
            "edges": self.edges,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        lines = [
            f"Memory-only fit of {len(self.events)} events, with the template {self.template} "
            "(medians and 68% intervals)"
        ]
        for name in PARAMETERS:
            beside = f" (the paper's: {interval_text(self.paper[name])})" if self.paper else ""
            lines.append(f"{name}: {interval_text(self.summary[name])}{beside}")
        lines += [f"The posterior reaches the prior's edge at {edge}." for edge in self.edges]
        if self.background:
            lines += background_lines(self.background.summary)
        return "\n".join(lines + self.notes)


def fit_memory(
    posteriors: Sequence[Any],
    bounds: MemoryBounds = DEFAULT_BOUNDS,
    *,
    seed: int = 0,
    template: Any = COMPLETED,
) -> MemoryFit:
    """Fit the mean and the spread of the memory amplitude, and nothing else, to a catalog.

    ::

        p(mu, sigma) ~ prod_events sum_samples weight F(mu, sigma)

    Parameters
    ----------
    posteriors
        For each event, a DataFrame or a dict of arrays with the memory columns. A column
        ``weights`` or ``log_weight`` counts, and a failed (NaN) row is left out.
    bounds
        The flat priors.
    seed
        Of ``MemoryFit.samples``, and of the slides that the background's p-value is counted in.
    template
        A template or its name. An event that lacks ``completed`` is fitted with the paper's
        columns, and a warning is logged.

    Returns
    -------
    MemoryFit
        It has ``summary``, ``cdf(name, value)``, ``quantile(name, probability)``,
        ``log_bayes_factor``, ``edges`` and ``samples``. The names are ``mu_memory``,
        ``sigma_memory`` and ``amplitude``. ``summary["paper"]`` has the estimate with the
        paper's template, unless that is the one fitted. ``summary["background"]`` has the
        ``variance`` and the ``p_value`` of the events' time slides, or is None without any.
    """
    fit = fit_tables(posteriors, bounds, seed, template)
    fit.background = measure_background(posteriors, template, bounds, seed)
    for note in [*fit.notes, *background_warnings(fit.summary["background"], fit.summary)]:
        logger.warning(note)
    return fit


def fit_tables(
    posteriors: Sequence[Any],
    bounds: MemoryBounds,
    seed: int,
    template: Any,
    weights: Sequence[np.ndarray] | None = None,
) -> MemoryFit:
    """The fit of `fit_memory`. A population's ``weights`` take the place of the samples' own."""
    events = event_samples(posteriors, weights, template=template)
    used = {template_used(each, template, event_name(each, i)) for i, each in enumerate(posteriors)}
    notes = [note] if (note := template_note(posteriors, template)) else []
    if used == {PAPER}:
        return MemoryFit(events, bounds, seed, notes=notes)
    paper: PaperEstimate | None = None
    if all(MEAN in posterior for posterior in posteriors):
        other = MemoryFit(event_samples(posteriors, weights, template=PAPER), bounds)
        paper = {
            **other.posterior.intervals(),
            "shared_amplitude": other.shared_amplitude,
            "log_bayes_factor_memory": other.log_bayes_factor_memory,
        }
    return MemoryFit(events, bounds, seed, template_name(template), paper, notes)
