"""The memory-only fit: the posterior of (mu_memory, sigma_memory), integrated on a grid.

With each event's astrophysical prior left as it was, Eqs. 23 and 24 become::

    log L(mu, sigma) = sum_events log sum_samples weight F(mu, sigma)

An event's weights sum to 1, so L is 1 at (0, 0), where there is no memory.
"""

import logging
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.amplitude import MEAN
from ..core.columns import COMPLETED, PAPER, template_name
from ..core.digits import interval_text
from ..core.errors import InputError
from ..core.event_amplitude import reaches_no_memory
from ..core.quadrature.compression import compress
from ..core.quadrature.grid import LikelihoodGrid
from ..core.quadrature.mixture import Mixture, MixtureSet
from ..core.quadrature.posterior import MU, PARAMETERS, GridPosterior
from ..files.fit_summary import GridSummary, PaperEstimate, SharedAmplitude
from .bounds import DEFAULT_BOUNDS, MemoryBounds
from .checks.background import Background, measure_background
from .checks.background_text import background_lines, background_warnings
from .event_samples import check_catalog, event_name, event_samples, template_note, template_used

logger = logging.getLogger(__name__)

_DRAWS = 10_000


class MemoryFit:
    """The posterior of ``mu_memory``, ``sigma_memory`` and a new event's ``amplitude``.

    `fit_memory` makes it.

    Attributes
    ----------
    bounds : MemoryBounds
        The flat priors.
    template : str
        The template that was fitted. It is ``paper`` if no event has the one that was asked for.
    paper : dict or None
        The estimate with the paper's template, where that is not the one fitted.
    notes : list of str
        A sentence on any events that lack the template.
    background : Background or None
        What the events' time slides say, if they have any.
    """

    kind = "Memory-only"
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

    def grid_within(self, mu: tuple[float, float], sigma: tuple[float, float]) -> LikelihoodGrid:
        """A new grid of the same likelihood, under other flat priors.

        Parameters
        ----------
        mu, sigma : tuple of float
            Their ranges, which may be up to twice the fit's. Equal ends hold ``sigma`` fixed.

        Returns
        -------
        LikelihoodGrid
        """
        (low, high), most = self.bounds.mu, self.bounds.sigma[1]
        if low <= mu[0] and mu[1] <= high and sigma[1] <= most:
            return LikelihoodGrid(self.mixtures, mu, sigma)
        return LikelihoodGrid([compress(event, mu, sigma[1]) for event in self.events], mu, sigma)

    @property
    def n_events(self) -> int:
        """The number of events."""
        return len(self.events)

    def cdf(self, name: str, value: float) -> float:
        """The posterior probability that a quantity is below a value.

        Parameters
        ----------
        name : str
            ``mu_memory``, ``sigma_memory`` or ``amplitude``.
        value : float
            The value.

        Returns
        -------
        float
        """
        return self.posterior.cdf(name, value)

    def quantile(self, name: str, probability: float) -> float:
        """The value below which a quantity lies with a given posterior probability.

        Parameters
        ----------
        name : str
            ``mu_memory``, ``sigma_memory`` or ``amplitude``.
        probability : float
            From 0 to 1.

        Returns
        -------
        float
        """
        return self.posterior.quantile(name, probability)

    @cached_property
    def _reaches_no_memory(self) -> bool:
        return all(map(reaches_no_memory, self.events))

    @property
    def log_bayes_factor(self) -> float | None:
        """The log Bayes factor of a Gaussian population, within the bounds, to no memory.

        It is None if an event has too few samples near A = 0, as a loud one that sampled A may.
        """
        if not self._reaches_no_memory:
            return None
        return self.posterior.log_integral - self.bounds.log_area

    @property
    def log_bayes_factor_memory(self) -> float | None:
        """The log Bayes factor of A = 1 in every event to no memory, or None as above."""
        if not self._reaches_no_memory:
            return None
        return MixtureSet(self.events).log_likelihoods(np.ones(1), np.zeros(1)).sum().item()

    @cached_property
    def _shared(self) -> tuple[Any, GridPosterior]:
        grid = self.grid_within(self.bounds.mu, (0, 0))
        return grid, grid.posterior()

    @property
    def shared_amplitude(self) -> SharedAmplitude:
        """The interval of one A for all events, which is ``mu_memory`` at ``sigma_memory`` = 0."""
        posterior = self._shared[1]
        return {**posterior.interval(MU), "edges": posterior.edges_reached()}

    def estimate(self) -> PaperEstimate:
        """The headline numbers, as a report shows them for the paper's template.

        Returns
        -------
        dict
            The three intervals, ``shared_amplitude`` and ``log_bayes_factor_memory``.
        """
        return {
            **self.posterior.intervals(),
            "shared_amplitude": self.shared_amplitude,
            "log_bayes_factor_memory": self.log_bayes_factor_memory,
        }

    @property
    def edges(self) -> list[str]:
        """The bounds that the posterior reaches, apart from the physical ``sigma_memory`` = 0."""
        return self.posterior.edges_reached()

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Seeded draws, for plotting. No quantile that the fit reports comes from them."""
        return self._draw(_DRAWS, np.random.default_rng(self.seed))

    def _draw(self, count: int, rng: np.random.Generator) -> pd.DataFrame:
        return pd.DataFrame(self.posterior.draws(count, rng))

    def sample_shares(self, mu: np.ndarray, sigma: np.ndarray) -> Iterator[np.ndarray]:
        """Each sample's share of its event's likelihood.

        Parameters
        ----------
        mu, sigma : numpy.ndarray
            Pairs of values of ``mu_memory`` and ``sigma_memory``.

        Returns
        -------
        iterator of numpy.ndarray
            For each event, of shape (pairs, samples).
        """
        for event in self.events:
            terms = event.relative_terms(mu, sigma)
            yield terms / terms.sum(axis=1, keepdims=True)

    @cached_property
    def summary(self) -> GridSummary:
        """The median, ``lower`` (16%) and ``upper`` (84%) of each quantity, and the priors."""
        return {
            "n_events": self.n_events,
            "template": self.template,
            **self.posterior.intervals(),
            "paper": self.paper,
            "background": self.background.summary if self.background else None,
            "log_bayes_factor": self.log_bayes_factor,
            "bounds": self.bounds.as_dict(),
            "edges": self.edges,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        lines = [
            f"{self.kind} fit of {self.n_events} events, with the template {self.template} "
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
    models: Any = None,
    hyperposterior: Any = None,
    draws: int | None = None,
) -> MemoryFit:
    r"""Fit the mean and the spread of the memory amplitude to a catalog.

    .. math:: p(\mu, \sigma) \propto \prod_\mathrm{events} \sum_s w_s F_s(\mu, \sigma)

    F is the memory's factor of sample s, and an event's weights w sum to 1. With ``models`` and
    ``hyperposterior`` this is the joint answer: each draw of the population then sets the weights,
    and the product is averaged over the draws.

    Parameters
    ----------
    posteriors : list of pandas.DataFrame or dict
        For each event, a table with the memory columns. A column ``weights`` or ``log_weight``
        counts, and a failed (NaN) row is left out.
    bounds : MemoryBounds
        The flat priors.
    seed : int
        The seed of ``samples``, and of the slides that the background's p-value is counted in.
    template : str or Template
        An event that lacks ``completed`` is fitted with the paper's columns, and a warning is
        logged.
    models : list or bilby.hyper.model.Model, optional
        The gwpopulation models of a population that is already fitted. The events then need the
        models' variables and ``prior``.
    hyperposterior : pandas.DataFrame, optional
        That fit's draws, with a column for each of the models' hyperparameters. A column
        ``weights`` or ``log_weight`` counts, and columns ``ln_bf_N`` check the models. Draws that
        have ``mu_memory`` hold the memory's factor already, and do not get it twice.
    draws : int, optional
        How many of them to use. By default, enough for quantiles good to 1% of their half-width.

    Returns
    -------
    MemoryFit
        It has ``summary``, ``cdf(name, value)``, ``quantile(name, probability)``,
        ``log_bayes_factor``, ``edges`` and ``samples``. The names are ``mu_memory``,
        ``sigma_memory`` and ``amplitude``. ``summary["paper"]`` has the estimate with the
        paper's template, unless that is the one fitted. ``summary["background"]`` has the
        ``variance`` and the ``p_value`` of the events' time slides, or is None without any.
        The joint answer is a `PopulationFit`, which has the reweighted hyperparameters too.

    Raises
    ------
    InputError
        If the models do not give the stored ``ln_bf_N``, or too few draws stay effective.
    """
    if (models is None) != (hyperposterior is None) or (models is None and draws is not None):
        raise InputError("For the joint answer, give both models and hyperposterior.")
    if models is None:
        fit, warnings = fit_tables(posteriors, bounds, seed, template), []
    else:
        from .fitted.population import FittedPopulation
        from .fitted.reuse import reuse_population

        population = FittedPopulation(models, hyperposterior, draws=draws)
        fit = joint = reuse_population(posteriors, population, bounds, seed, template).fit
        for problem in joint.problems:
            raise InputError(problem)
        warnings = list(joint.warnings)
    fit.background = measure_background(posteriors, template, bounds, seed)
    if fit.background:
        alone = fit if models is None else fit_tables(posteriors, bounds, seed, template)
        warnings += background_warnings(fit.background.summary, alone.summary)
    for note in (*fit.notes, *warnings):
        logger.warning(note)
    return fit


class TemplateChoice(NamedTuple):
    """The template that is fitted, whether the paper's goes beside it, and a note on fallbacks."""

    fitted: str
    with_paper: bool
    notes: list[str]

    @classmethod
    def of(cls, posteriors: Sequence[Any], template: Any) -> "TemplateChoice":
        check_catalog(posteriors)
        used = {template_used(x, template, event_name(x, i)) for i, x in enumerate(posteriors)}
        notes = [note] if (note := template_note(posteriors, template)) else []
        if used == {PAPER}:
            return cls(PAPER, False, notes)
        return cls(template_name(template), all(MEAN in each for each in posteriors), notes)

    @property
    def templates(self) -> list[str]:
        return [self.fitted, *[PAPER] * self.with_paper]


def fit_tables(
    posteriors: Sequence[Any], bounds: MemoryBounds, seed: int, template: Any
) -> MemoryFit:
    """The memory-only fit of `fit_memory`, which logs nothing."""
    events = event_samples(posteriors, template=template)
    choice, paper = TemplateChoice.of(posteriors, template), None
    if choice.with_paper:
        paper = MemoryFit(event_samples(posteriors, template=PAPER), bounds).estimate()
    return MemoryFit(events, bounds, seed, choice.fitted, paper, choice.notes)
