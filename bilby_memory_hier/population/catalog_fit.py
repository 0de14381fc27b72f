"""A catalog's fit with all of its checks: everything that goes into a fit's folder."""

import logging
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.columns import COMPLETED, templates_in
from ..core.errors import InputError
from ..core.quadrature.mixture import Mixture
from ..core.quadrature.posterior import LEVELS, MU, PARAMETERS, SIGMA, half_width
from ..files.fit_files import stamp
from ..files.fit_folder import named_arrays
from ..files.fit_summary import EventRow, InfluentialEvent, MemoryOnly, Summary
from .bounds import MemoryBounds
from .catalog import Catalog
from .checks import robustness
from .checks.background import measure_background
from .checks.events import describe_event, log_bayes_factor_error
from .checks.monte_carlo_error import event_variances
from .checks.regions import grid_regions
from .checks.signed_snrs import measure_signed_snrs
from .checks.whiskers import WhiskerTable, whisker_table
from .event_samples import event_metadata, event_name, event_samples, model_name, template_used
from .memory_fit import MemoryFit, fit_tables

# These import gwpopulation, which a memory-only fit is spared.
if TYPE_CHECKING:
    from .fitted.population import FittedPopulation
    from .joint_answer import JointAnswer

logger = logging.getLogger(__name__)

BAND_LEVELS = (0.05, 0.5, 0.95)

_WHISKERED_EVENTS = 6


class CatalogFit:
    """The memory-only fit and any joint one, which then has the headline and the checks.

    The fit is joint if it is given ``injections`` or a fitted ``population``.
    """

    def __init__(
        self,
        catalog: Catalog,
        bounds: MemoryBounds,
        seed: int,
        template: Any = COMPLETED,
        injections: Mapping[str, Any] | None = None,
        joint_options: Mapping[str, Any] | None = None,
        population: "FittedPopulation | None" = None,
    ) -> None:
        self.catalog, self.bounds, self.seed, self.template = catalog, bounds, seed, template
        options = _checked_joint_options(joint_options or {})
        if population is not None and (injections is not None or options):
            raise InputError(
                "A population that is already fitted needs no injections and no sampler. Drop them."
            )
        self.memory = fit_tables(catalog.posteriors, bounds, seed, template)
        self.memory.background = measure_background(catalog.posteriors, template, bounds, seed)
        self.alternatives, skipped = self._alternatives()
        # load_catalog has said it already, if it was told the template.
        unsaid = [note for note in [*self.memory.notes, *skipped] if note not in catalog.notes]
        for note in unsaid:
            logger.warning(note)
        self.notes = [*catalog.notes, *unsaid]
        self.joint: JointAnswer | None = None
        if injections is not None or population is not None:
            from . import joint_answer

            inputs = catalog.posteriors, bounds, seed, template
            self.joint = (
                joint_answer.reused(population, *inputs)
                if population is not None
                else joint_answer.sampled(injections or {}, options, *inputs)
            )
            self.notes += [note for note in self.joint.fit.notes if note not in self.notes]
        self.headline: MemoryFit = self.joint.fit if self.joint else self.memory

    def result_fields(self) -> dict[str, Any]:
        """The posterior, the priors and the evidence, as keywords for a bilby result."""
        from .priors import memory_priors

        fit = self.headline
        logs = fit.posterior.log_likelihoods(*fit.samples[[MU, SIGMA]].to_numpy().T)
        log_bayes_factor = fit.log_bayes_factor
        of_grid = {
            "posterior": fit.samples.assign(log_likelihood=logs, log_prior=-self.bounds.log_area),
            "priors": memory_priors(self.bounds),
            "sampler": "grid",
            "meta_data": stamp(),
            "use_ratio": True,
            "log_bayes_factor": math.nan if log_bayes_factor is None else log_bayes_factor,
        }
        return self.joint.result_fields(of_grid) if self.joint else of_grid

    def check(self) -> tuple[Summary, dict[str, np.ndarray]]:
        """The summary, without its warnings, and the arrays that figures and forecasts need."""
        catalog, memory, joint, fit = self.catalog, self.memory, self.joint, self.headline
        contours, verdicts = grid_regions(memory)
        memory_only: MemoryOnly = {
            **memory.summary,
            **verdicts,
            "shared_amplitude": memory.shared_amplitude,
            "log_bayes_factor_memory": memory.log_bayes_factor_memory,
        }
        arrays = named_arrays("memory_only", contours)
        variances = event_variances(fit)
        total_variances = variances.sum(axis=0)
        bayes_variance = math.fsum(log_bayes_factor_error(event) ** 2 for event in fit.events)
        if joint is not None:
            contours, verdicts = grid_regions(fit)
            arrays |= named_arrays("joint", contours)
            for name, (grid, densities) in joint.distributions.items():
                bands = np.quantile(densities, BAND_LEVELS, axis=0)
                arrays[f"distribution.{name}"] = np.vstack([grid, bands])
            total_variances += joint.fit.draw_variances
            bayes_variance += joint.fit.log_bayes_factor_variance
        signed_snrs, signs = measure_signed_snrs(fit.events)
        whiskers = self._whiskers()
        arrays |= named_arrays("signed_snrs", signed_snrs) | named_arrays("signs", signs)
        arrays |= named_arrays("whiskers", whiskers)
        arrays |= memory.background.arrays if memory.background else {}
        events = self._events(variances)
        summary: Summary = {
            **stamp(),
            "analysis": "memory-only" if joint is None else "joint",
            "n_events": len(events),
            "template": memory.template,
            **fit.posterior.intervals(),
            "paper": fit.paper,
            "background": memory_only["background"],
            "bounds": self.bounds.as_dict(),
            "edges": fit.edges,
            **verdicts,
            "seed": self.seed,
            "memory_only": memory_only,
            "joint": joint.summary if joint else None,
            "shared_amplitude": fit.shared_amplitude,
            "log_bayes_factor_memory": fit.log_bayes_factor_memory,
            "log_bayes_factor_error": math.sqrt(bayes_variance),
            "prior_dependence": robustness.prior_dependence(fit),
            "bootstrap": robustness.bootstrap(fit),
            "monte_carlo_error": {
                name: dict(zip(LEVELS, each, strict=True))
                for name, each in zip(PARAMETERS, np.sqrt(total_variances).tolist(), strict=True)
            },
            "needs_more_samples": sorted(row["name"] for row in events if row["samples_needed"]),
            "waveform_dependence": robustness.waveform_dependence(memory, self.alternatives),
            "most_influential": _most_influential(events, whiskers),
            "failed_samples": sum(row["failed_samples"] for row in events),
            "events": events,
            "left_out": catalog.left_out,
            # JSON has no infinity, which as a threshold cuts nothing.
            "cuts": {key: None if cut == math.inf else cut for key, cut in catalog.cuts.items()},
            "notes": self.notes,
            "warnings": [],
        }
        return summary, arrays

    def _events(self, variances: np.ndarray) -> list[EventRow]:
        fit, joint = self.headline.summary, self.joint
        widths = np.array([half_width(fit[name]) for name in PARAMETERS])
        errors = (np.sqrt(variances) / widths[:, None]).max(axis=(1, 2)).tolist()
        influences = robustness.leave_one_out(self.headline)
        reused = joint.summary["population"] if joint else None
        return [
            describe_event(
                index,
                posterior,
                self.memory,
                fit,
                influences[index],
                errors[index],
                joint.fit.effective_samples[index] if joint else None,
                reused is not None and event_name(posterior, index) in reused["events_not_in_fit"],
            )
            for index, posterior in enumerate(self.catalog.posteriors)
        ]

    def _alternatives(self) -> tuple[list[list[tuple[str, Mixture]]], list[str]]:
        """The model and the samples of each event's other analyses, and a note on any left out.

        They take their event's template, or a change of template would pass for one of model.
        """
        found: list[list[tuple[str, Mixture]]] = []
        lacking = []
        for index, posterior in enumerate(self.catalog.posteriors):
            name = event_name(posterior, index)
            template = template_used(posterior, self.template, name)
            found.append([])
            for other in self.catalog.alternatives.get(name, ()):
                if template in event_metadata(other).get("templates", templates_in(other)):
                    (samples,) = event_samples([other], template=template)
                    found[-1].append((model_name(other), samples))
                else:
                    lacking.append(f"{name} [{model_name(other)}]")
        if not lacking:
            return found, []
        return found, [
            f"The comparison of waveform models leaves out analyses that lack the template "
            f"{self.memory.template}: {len(lacking)}, such as {min(lacking)}. Reweight them again."
        ]

    def _whiskers(self) -> WhiskerTable:
        return whisker_table(
            (event_name(posterior, index), *analysis)
            for index, posterior in enumerate(self.catalog.posteriors)
            for analysis in [
                (model_name(posterior), self.memory.events[index]),
                *self.alternatives[index],
            ]
        )


def _checked_joint_options(options: Mapping[str, Any]) -> dict[str, Any]:
    if fixed := sorted({MU, SIGMA} & set(options.get("fixed") or ())):
        raise InputError(
            f"The report needs {' and '.join(fixed)} to vary. Call fit_joint to hold it fixed. "
            "For sigma_memory = 0, every report already has the shared amplitude."
        )
    if not options.get("memory", True):
        raise InputError("The report needs the memory. Call fit_joint for the population alone.")
    for name in {"bounds", "template"} & set(options):
        raise InputError(f"Give {name} to write_fit, not in joint_options: both fits use it.")
    return dict(options)


def _most_influential(events: list[EventRow], table: WhiskerTable) -> list[InfluentialEvent]:
    ranked = sorted(events, key=lambda row: (-round(row["influence"], 9), row["name"]))
    return [
        {"name": row["name"], "whiskers": table.of_event(row["name"])}
        for row in ranked[:_WHISKERED_EVENTS]
    ]
