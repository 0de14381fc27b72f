"""A catalog's fit with all of its checks: everything that goes into a fit's folder."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.quadrature.gaussian_sum import GaussianSum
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
from ..files.fit_folder import named_arrays, stamp
from ..files.fit_summary import EventRow, InfluentialEvent, JointSummary, MemoryOnly, Summary
from .bounds import MemoryBounds
from .catalog import Catalog
from .checks import robustness
from .checks.events import describe_event, whiskers
from .checks.monte_carlo_error import event_variances, sampler_variances
from .checks.regions import draw_regions, grid_regions
from .checks.signed_snrs import measure_signed_snrs
from .event_samples import event_name, event_samples
from .memory_fit import MemoryFit, fit_memory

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
        injections: Mapping[str, Any] | None = None,
        joint_options: Mapping[str, Any] | None = None,
    ) -> None:
        self.catalog, self.bounds, self.seed = catalog, bounds, seed
        self.memory, self.joint = fit_memory(catalog.posteriors, bounds, seed=seed), None
        if injections is not None:
            from .joint.fit import fit_joint

            options: dict[str, Any] = {"bounds": bounds, "seed": seed, **(joint_options or {})}
            if {MU, SIGMA} & set(options.get("fixed") or ()):
                raise InputError("The report needs the memory to vary. Call fit_joint to fix it.")
            self.joint = fit_joint(catalog.posteriors, injections, **options)

    @cached_property
    def checked(self) -> MemoryFit:
        """What the checks run on: in a joint fit, the grid with the population held at its fit."""
        if self.joint is None:
            return self.memory
        weighted = event_samples(self.catalog.posteriors, self.joint.population_weights())
        return MemoryFit(weighted, self.bounds, self.seed)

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
        logs = joint.log_likelihoods(joint.samples)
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
        # Fit folders have called the signed SNRs this since format 1.
        arrays |= named_arrays("templates", measure_signed_snrs(checked.events))
        variances = event_variances(checked.events, draws)
        errors = np.sqrt(variances.sum(axis=0) + sampling).tolist()
        events = self._events(variances)
        summary: Summary = {
            **stamp(),
            "analysis": "memory-only" if joint is None else "joint",
            "n_events": len(events),
            **headline,
            "bounds": checked.summary["bounds"],
            "edges": checked.edges,
            **verdicts,
            "seed": self.seed,
            "memory_only": memory_only,
            "joint": self._joint_summary(),
            "shared_amplitude": robustness.shared_amplitude(memory),
            "log_bayes_factor_memory": sum(row["log_bayes_factor"] for row in events),
            "prior_dependence": robustness.prior_dependence(checked),
            "bootstrap": robustness.bootstrap(checked),
            "monte_carlo_error": {
                name: dict(zip(LEVELS, each, strict=True))
                for name, each in zip(PARAMETERS, errors, strict=True)
            },
            "needs_more_samples": [row["name"] for row in events if row["samples_needed"]],
            "waveform_dependence": robustness.waveform_dependence(
                memory, catalog.posteriors, catalog.alternatives
            ),
            "most_influential": self._most_influential(events),
            "failed_samples": sum(row["failed_samples"] for row in events),
            "events": events,
            "left_out": catalog.left_out,
            "cuts": catalog.cuts,
            "notes": catalog.notes,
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
                event_name(posterior, index),
                posterior,
                fit,
                influences[index],
                errors[index],
                self.joint.diagnostics["event_effective_samples"][index] if self.joint else None,
            )
            for index, posterior in enumerate(self.catalog.posteriors)
        ]

    def _most_influential(self, events: list[EventRow]) -> list[InfluentialEvent]:
        others, pairs = self.catalog.alternatives, zip(events, self.catalog.posteriors, strict=True)
        return [
            {"name": row["name"], "whiskers": whiskers([posterior, *others.get(row["name"], ())])}
            for row, posterior in sorted(pairs, key=lambda x: -x[0]["influence"])[
                :_WHISKERED_EVENTS
            ]
        ]


def _intervals(samples: pd.DataFrame) -> Intervals:
    mu, sigma = samples[MU].to_numpy(), samples[SIGMA].to_numpy()
    amplitude = interval(lambda level: GaussianSum(mu, sigma).quantile(level, mu.mean()))
    return {MU: spread(mu), SIGMA: spread(sigma), AMPLITUDE: amplitude}
