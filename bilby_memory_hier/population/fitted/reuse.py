"""A fitted population and a catalog, matched and checked, and then the memory's fit."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.columns import template_name
from ...core.errors import InputError
from ...core.importance import effective_count
from ...core.quadrature.posterior import LEVELS, MU, SIGMA, GridPosterior
from ...core.weights import weighted_quantile
from ...files.event_names import catalog_name, may_be_same_event, name_key, same_event
from ...files.fit_summary import ReusedFit
from ..bounds import MemoryBounds
from ..event_samples import event_metadata, event_name
from ..joint.assembly import check_memory_factor
from ..joint.sample_weights import SampleWeights
from ..memory_fit import TemplateChoice
from . import bayes_factors
from .build import fit_table
from .fit import PopulationFit
from .population import FittedPopulation
from .table import DrawTable, Ranges

# Of probability, between a result's own quantiles of the memory and the table's. The result's
# draws add their noise to this, and may be correlated.
_LARGEST_GAP = 0.08


class Reuse(NamedTuple):
    fit: PopulationFit
    summary: ReusedFit


def reuse_population(
    posteriors: Sequence[Any],
    population: FittedPopulation,
    bounds: MemoryBounds,
    seed: int,
    template: Any,
) -> Reuse:
    """The joint answer from a population's draws, and an account of how they were used."""
    choice, draws = TemplateChoice.of(posteriors, template), population.distinct
    check_memory_factor(population.models, template_name(template), choice.fitted)
    columns, ranges = _match(posteriors, population.events), population.memory_ranges
    others = [
        catalog_name(name) or name
        for number, name in enumerate(population.events or ())
        if number not in (columns or ())
    ]
    if population.has_memory and columns:
        _check_are_other_events(posteriors, columns, others, population.source)
    population.variables  # noqa: B018 (a model that refuses the draws fails here, with a message)
    weights = SampleWeights.of(posteriors, population.model, draws.parameters([0])[0], template)
    table = DrawTable(posteriors, weights, draws, bounds, choice.templates, ranges)
    check = bayes_factors.check_models(population, table, choice.fitted, columns)
    had = [True] * len(posteriors) if columns is None else [x is not None for x in columns]
    fit = fit_table(table, choice, seed, population.draws, had)
    summary: ReusedFit = {
        "source": population.source,
        "models": population.model_names,
        "events_listed": columns is not None,
        "events_not_in_fit": sorted(x for x, ok in zip(table.names, had, strict=True) if not ok),
        "events_not_given": sorted(others),
        "model_check": check,
    }
    fit.warnings += [*population.warnings, *_warnings(population, summary, table)]
    fit.notes += population.notes
    if ranges and all(had) and not others:
        _check_own_answer(population, fit, ranges)
    if not fit.problems:
        fit.warnings += fit.rough_results()
    return Reuse(fit, summary)


def _match(posteriors: Sequence[Any], fitted: Sequence[str] | None) -> list[int | None] | None:
    """Each event's number in the fit's list. A short name matches a full one only if alone."""
    if fitted is None:
        return None
    names = [event_name(posterior, index) for index, posterior in enumerate(posteriors)]
    by_day = defaultdict(list)
    for number, name in enumerate(fitted):
        by_day[name_key(name)].append(number)
    columns: list[int | None] = [None] * len(names)
    for verdict in (True, None):
        found = {
            event: [
                number
                for number in by_day[name_key(name)]
                if number not in columns
                and same_event(
                    name, fitted[number], (event_metadata(posteriors[event]).get("time"), None)
                )
                is verdict
            ]
            for event, name in enumerate(names)
            if columns[event] is None
        }
        claimed = [number for numbers in found.values() for number in numbers]
        for event, numbers in found.items():
            if len(numbers) == 1 and claimed.count(numbers[0]) == 1:
                columns[event] = numbers[0]
    return columns


def _check_are_other_events(
    posteriors: Sequence[Any], columns: Sequence[int | None], others: Sequence[str], source: str
) -> None:
    """Refuse an unmatched event that the fit may have had, since its memory would count twice."""
    for index, posterior in enumerate(posteriors):
        name, time = event_name(posterior, index), event_metadata(posterior).get("time")
        for other in others if columns[index] is None else ():
            if may_be_same_event(name, other, time):
                raise InputError(
                    f"{name} may be the event that {source} calls {other}. That fit has the "
                    "memory already, so it would count twice. If they are one event, give its file "
                    "the fit's name for it. If not, give both, or leave it out with --ignore."
                )


def _warnings(population: FittedPopulation, summary: ReusedFit, table: DrawTable) -> list[str]:
    warnings, check = [], summary["model_check"]
    if check and not check["agrees"]:
        warnings.append(
            f"The events' Bayes factors are near those of the population's fit, but "
            f"{bayes_factors.describe(check)} Other samples or sampling priors than the fit's "
            "would do that, and so would a model that is slightly wrong."
        )
    if check and check["common_slopes"]:
        warnings.append(
            "The events' Bayes factors differ from those of the population's fit by a common "
            f"factor, which varies with {', '.join(check['common_slopes'])}. Another "
            "normalisation, as from another --max-redshift, would do that and leave the memory's "
            "answer alone. But so could a wrong model: check it, and its limits."
        )
    stored = bayes_factors.stored_events(population)
    if population.events is None and stored not in (0, len(table.names)):
        warnings.append(
            f"The population's fit had {stored} events, and there are {len(table.names)} here. It "
            "does not name them, so the models could not be checked, and any event that it lacked "
            "is approximate."
        )
    if population.has_memory and summary["events_not_given"]:
        warnings.append(
            "The population's fit sampled the memory of events that are not given here. That "
            "cannot be divided out, so it still shapes the population's draws."
        )
    if excluded := int((~table.possible).sum()):
        warnings.append(
            f"{excluded} of {table.count:,} draws of the population give no weight to any sample "
            "of some event, and are left out."
        )
    return warnings


def _check_own_answer(population: FittedPopulation, fit: PopulationFit, ranges: Ranges) -> None:
    """Add a problem or a warning unless the fit gives the result's own posterior on the memory."""
    if not (gap := _gap(population, fit.posterior)):
        return
    if _gap(population, fit.grid_within(*ranges).posterior()):
        fit.problems.append(
            f"These events do not give the answer that {population.source} has: {gap}. Use the "
            "events and the template that it was sampled with. Its prior on the memory must be "
            "flat."
        )
    else:
        limits = (
            f"{name} from {x:g} to {y:g}" for name, (x, y) in zip((MU, SIGMA), ranges, strict=True)
        )
        fit.warnings.append(
            f"The answer is for other bounds than those of {population.source}, whose draws have "
            f"{' and '.join(limits)}: {gap}."
        )


def _gap(population: FittedPopulation, posterior: GridPosterior) -> str | None:
    """Describe the first of the result's quantiles that the posterior misses. None if all agree."""
    weights, distinct = population.weights, population.table[MU].nunique()
    effective = min(distinct, effective_count(weights))
    with np.errstate(divide="ignore"):
        logs = np.log(weights)
    for name in (MU, SIGMA)[: 1 if posterior.sigma.fixed else 2]:
        for level in LEVELS.values():
            own = weighted_quantile(population.table[name].to_numpy(), level, logs)
            if (
                abs((here := posterior.cdf(name, own)) - level)
                > _LARGEST_GAP + 2.5 / effective**0.5
            ):
                return f"{level:.0%} of its {name} is below {own:.3g}, against {here:.0%} here"
    return None
