"""A catalog's fit with all of its checks: everything that goes into a fit's folder."""

import logging
import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..core.columns import COMPLETED, templates_in
from ..core.errors import InputError
from ..core.quadrature.gaussian_sum import GaussianSum
from ..core.quadrature.mixture import Mixture
from ..core.quadrature.posterior import (
    AMPLITUDE,
    LEVELS,
    MU,
    PARAMETERS,
    SIGMA,
    Intervals,
    half_width,
    interval,
    spread,
)
from ..files.fit_files import stamp
from ..files.fit_folder import named_arrays
from ..files.fit_summary import (
    EventRow,
    InfluentialEvent,
    JointSummary,
    MemoryOnly,
    PaperEstimate,
    Summary,
)
from .bounds import MemoryBounds
from .catalog import Catalog
from .checks import robustness
from .checks.background import measure_background
from .checks.events import describe_event
from .checks.monte_carlo_error import event_variances, sampler_variances
from .checks.regions import draw_regions, grid_regions
from .checks.signed_snrs import measure_signed_snrs
from .checks.whiskers import WhiskerTable, whisker_table
from .event_samples import event_metadata, event_name, event_samples, model_name, template_used
from .memory_fit import MemoryFit, fit_tables

logger = logging.getLogger(__name__)

BAND_LEVELS = (0.05, 0.5, 0.95)

_WHISKERED_EVENTS = 6
_AMPLITUDES_A_DRAW = 10


class CatalogFit:
    """The memory-only fit and, given injections, the joint one, which then has the headline."""

    def __init__(
        self,
        catalog: Catalog,
        bounds: MemoryBounds,
        seed: int,
        template: Any = COMPLETED,
        injections: Mapping[str, Any] | None = None,
        joint_options: Mapping[str, Any] | None = None,
    ) -> None:
        self.catalog, self.bounds, self.seed, self.template = catalog, bounds, seed, template
        options = _checked_joint_options(joint_options or {})
        self.memory, self.joint = fit_tables(catalog.posteriors, bounds, seed, template), None
        self.memory.background = measure_background(catalog.posteriors, template, bounds, seed)
        self.alternatives, skipped = self._alternatives()
        # load_catalog has said it already, if it was told the template.
        unsaid = [note for note in [*self.memory.notes, *skipped] if note not in catalog.notes]
        for note in unsaid:
            logger.warning(note)
        self.notes = [*catalog.notes, *unsaid]
        if injections is not None:
            from .joint.fit import fit_joint

            options = {"bounds": bounds, "seed": seed, "template": template, **options}
            self.joint = fit_joint(catalog.posteriors, injections, **options)

    @cached_property
    def checked(self) -> MemoryFit:
        """What the checks run on: in a joint fit, the grid with the population held at its fit."""
        if self.joint is None:
            return self.memory
        weights = self.joint.population_weights()
        return fit_tables(self.catalog.posteriors, self.bounds, self.seed, self.template, weights)

    def result_fields(self) -> dict[str, Any]:
        """The posterior, the priors and the evidence, as keywords for a bilby result."""
        from .priors import memory_priors

        if (joint := self.joint) is None:
            draws = self.memory.samples
            logs = self.memory.posterior.log_likelihoods(*draws[[MU, SIGMA]].to_numpy().T)
            return {
                "posterior": draws.assign(log_likelihood=logs, log_prior=-self.bounds.log_area),
                "priors": memory_priors(self.bounds),
                "sampler": "grid",
                "meta_data": stamp(),
                "use_ratio": True,
                "log_bayes_factor": self.memory.log_bayes_factor,
            }
        logs = joint.sample_log_likelihoods
        return {
            "posterior": self._with_amplitude(joint.samples).assign(log_likelihood=logs),
            "priors": joint.priors,
            "sampler": joint.diagnostics["sampler"],
            "meta_data": {**stamp(), "diagnostics": joint.diagnostics, "problems": joint.problems},
            "log_evidence": joint.diagnostics.get("log_evidence", math.nan),
            "log_evidence_err": joint.diagnostics.get("log_evidence_error", math.nan),
        }

    def check(self) -> tuple[Summary, dict[str, np.ndarray]]:
        """The summary, without its warnings, and the arrays that figures and forecasts need."""
        catalog, memory, joint, checked = self.catalog, self.memory, self.joint, self.checked
        contours, verdicts = grid_regions(memory)
        memory_only: MemoryOnly = {**memory.summary, **verdicts}
        arrays = named_arrays("memory_only", contours)
        headline, draws, sampling = memory.posterior.intervals(), memory.samples, np.zeros(1)
        if joint is not None:
            headline = _intervals(joint.samples)
            draws = self._with_amplitude(joint.samples, _AMPLITUDES_A_DRAW)
            sampling = sampler_variances(draws, joint.diagnostics)
            contours, verdicts = draw_regions(joint.samples, self.bounds)
            arrays |= named_arrays("joint", contours)
            for name, (grid, densities) in joint.distributions().items():
                bands = np.quantile(densities, BAND_LEVELS, axis=0)
                arrays[f"distribution.{name}"] = np.vstack([grid, bands])
        signed_snrs, signs = measure_signed_snrs(checked.events)
        whiskers = self._whiskers()
        arrays |= named_arrays("signed_snrs", signed_snrs) | named_arrays("signs", signs)
        arrays |= named_arrays("whiskers", whiskers)
        arrays |= memory.background.arrays if memory.background else {}
        variances = event_variances(checked.events, draws)
        errors = np.sqrt(variances.sum(axis=0) + sampling).tolist()
        events = self._events(variances)
        summary: Summary = {
            **stamp(),
            "analysis": "memory-only" if joint is None else "joint",
            "n_events": len(events),
            "template": memory.template,
            **headline,
            "paper": self._paper_estimate(),
            "background": memory_only["background"],
            "bounds": checked.summary["bounds"],
            "edges": checked.edges,
            **verdicts,
            "seed": self.seed,
            "memory_only": memory_only,
            "joint": self._joint_summary(),
            "shared_amplitude": memory.shared_amplitude,
            "log_bayes_factor_memory": memory.log_bayes_factor_memory,
            "log_bayes_factor_error": math.hypot(
                *(row["log_bayes_factor_error"] or 0.0 for row in events)
            ),
            "prior_dependence": robustness.prior_dependence(checked),
            "bootstrap": robustness.bootstrap(checked),
            "monte_carlo_error": {
                name: dict(zip(LEVELS, each, strict=True))
                for name, each in zip(PARAMETERS, errors, strict=True)
            },
            "needs_more_samples": sorted(row["name"] for row in events if row["samples_needed"]),
            "waveform_dependence": robustness.waveform_dependence(memory, self.alternatives),
            "most_influential": _most_influential(events, whiskers),
            "failed_samples": sum(row["failed_samples"] for row in events),
            "events": events,
            "left_out": catalog.left_out,
            "cuts": catalog.cuts,
            "notes": self.notes,
            "warnings": [],
        }
        return summary, arrays

    def _with_amplitude(self, samples: pd.DataFrame, repeats: int = 1) -> pd.DataFrame:
        """The draws, each with ``repeats`` draws of a new event's A."""
        draws, rng = (
            pd.concat([samples] * repeats, ignore_index=True),
            np.random.default_rng(self.seed),
        )
        return draws.assign(**{AMPLITUDE: rng.normal(draws[MU], draws[SIGMA])})

    def _joint_summary(self) -> JointSummary | None:
        if (joint := self.joint) is None:
            return None
        return {
            "problems": joint.problems,
            "warnings": joint.warnings,
            "hyperparameters": {name: spread(column) for name, column in joint.samples.items()},
            "population_held": self.checked.posterior.intervals(),
            "diagnostics": joint.diagnostics,
        }

    def _events(self, variances: np.ndarray) -> list[EventRow]:
        fit = self.checked.summary
        widths = np.array([half_width(fit[name]) for name in PARAMETERS])
        errors = (np.sqrt(variances) / widths[:, None]).max(axis=(1, 2)).tolist()
        influences = robustness.leave_one_out(self.checked)
        return [
            describe_event(
                index,
                posterior,
                self.memory,
                fit,
                influences[index],
                errors[index],
                self.joint.diagnostics["event_effective_samples"][index] if self.joint else None,
            )
            for index, posterior in enumerate(self.catalog.posteriors)
        ]

    def _paper_estimate(self) -> PaperEstimate | None:
        """Found as the fitted template's is, but that a joint fit holds the population."""
        held, alone = self.checked.paper, self.memory.paper
        if held is None or alone is None:
            return None
        return {**alone, MU: held[MU], SIGMA: held[SIGMA], AMPLITUDE: held[AMPLITUDE]}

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
    for name in {"bounds", "template"} & set(options):
        raise InputError(f"Give {name} to write_fit, not in joint_options: both fits use it.")
    return dict(options)


def _most_influential(events: list[EventRow], table: WhiskerTable) -> list[InfluentialEvent]:
    ranked = sorted(events, key=lambda row: (-round(row["influence"], 9), row["name"]))
    return [
        {"name": row["name"], "whiskers": table.of_event(row["name"])}
        for row in ranked[:_WHISKERED_EVENTS]
    ]


def _intervals(samples: pd.DataFrame) -> Intervals:
    mu, sigma = samples[MU].to_numpy(), samples[SIGMA].to_numpy()
    amplitude = interval(lambda level: GaussianSum(mu, sigma).quantile(level, mu.mean()))
    return {MU: spread(mu), SIGMA: spread(sigma), AMPLITUDE: amplitude}
