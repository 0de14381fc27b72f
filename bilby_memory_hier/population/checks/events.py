"""What a reader needs to know about each event of a fit."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...core.amplitude import log_memory_factor, memory_snr
from ...core.columns import PAPER, template_columns
from ...core.event_amplitude import event_amplitude, reaches_no_memory
from ...core.importance import MIN_EFFECTIVE_SAMPLES, ReweightingHealth
from ...core.quadrature.mixture import Mixture
from ...core.quadrature.posterior import MU, SIGMA, Intervals
from ...files.fit_summary import EventRow, Influence, lacks_32_mode, lacks_ringdown
from ..event_samples import event_metadata, event_name, model_name, template_used
from ..memory_fit import MemoryFit
from .background import event_noise

# An event should move no headline number by more than this many half-widths.
MAX_MONTE_CARLO_ERROR = 0.03


def describe_event(
    index: int,
    posterior: pd.DataFrame,
    memory: MemoryFit,
    fit: Intervals,
    influence: Influence,
    error: float,
    effective: float | None,
    approximate: bool,
) -> EventRow:
    """The row of the event that is at ``index`` in the memory-only fit.

    ``error`` is in half-widths of the ``fit``, and a joint fit knows the ``effective`` samples.
    An event is ``approximate`` if a reused population's fit lacked it.
    """
    name, samples = event_name(posterior, index), memory.events[index]
    at_one = _weighted(samples, 1, 0)
    health = [
        ReweightingHealth(each.log_weight)
        for each in (at_one, _weighted(samples, fit[MU]["median"], fit[SIGMA]["median"]))
    ]
    effective = effective or health[1].effective_samples
    # Errors fall as 1 / sqrt(samples).
    shortfall = max((error / MAX_MONTE_CARLO_ERROR) ** 2, MIN_EFFECTIVE_SAMPLES / effective)
    metadata, template = event_metadata(posterior), template_used(posterior, memory.template, name)
    columns = np.array([posterior[key] for key in template_columns(template)[:2]], dtype=float)
    record: Mapping[str, Any] = metadata.get("record") or {}
    waveform, model = record.get("waveform", {}), model_name(posterior)
    has_32_mode = not lacks_32_mode(model, waveform.get("quadrupole_only"))
    own = event_amplitude(samples, memory.bounds.mu, memory.mixtures[index])
    is_known = reaches_no_memory(samples)
    return {
        "name": name,
        "label": metadata.get("label"),
        "model": model,
        "path": metadata.get("path"),
        "samples": columns[0].size,
        "failed_samples": int(np.isnan(columns).any(axis=0).sum()),
        "template": template,
        "memory_snr": memory_snr(samples.precision, samples.log_weight),
        "amplitude": own["amplitude"],
        "probability_positive": own["probability_positive"],
        "sign_balance": own["sign_balance"],
        "signs_told": own["signs_told"],
        "log_bayes_factor": float(np.logaddexp.reduce(at_one.log_weight)) if is_known else None,
        "log_bayes_factor_error": log_bayes_factor_error(samples) if is_known else None,
        "effective_samples": effective,
        "trustworthy": all(each.trustworthy for each in health),
        "proven": metadata.get("proven"),
        "convention_known": metadata.get("convention_known", bool(record)),
        "quadrupole_only": waveform.get("quadrupole_only"),
        "lacks_32_mode": not waveform.get("has_32_mode", has_32_mode),
        "lacks_ringdown": template == PAPER and lacks_ringdown(model, record.get("ringdown")),
        "lal_drift": record.get("proof", {}).get("lal_drift"),
        **event_noise(posterior, template, name),
        "approximate": approximate,
        **influence,
        "monte_carlo_error": error,
        "samples_needed": math.ceil(shortfall * columns[0].size - 1e-9)
        if shortfall > 1 + 1e-9
        else None,
    }


def log_bayes_factor_error(samples: Mixture) -> float:
    """Of A = 1 to A = 0. To first order, each sample adds the change in its share of the weight."""
    return float(np.linalg.norm(_weighted(samples, 1, 0).shares() - samples.shares()))


def _weighted(samples: Mixture, mean: float, width: float) -> Mixture:
    """The samples, weighted for A drawn from N(mean, width)."""
    log_factor = log_memory_factor(samples.score, samples.precision, mean, width)
    return samples._replace(log_weight=samples.log_weight + log_factor)
