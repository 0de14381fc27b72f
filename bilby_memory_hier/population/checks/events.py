"""What a reader needs to know about each event of a fit."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...core.amplitude import MEAN, STD, memory_snr, score_and_precision
from ...core.columns import checked_memory
from ...core.importance import MIN_EFFECTIVE_SAMPLES, log_mean_weight, reweighting_health
from ...core.quadrature.gaussian_sum import GaussianSum
from ...core.quadrature.posterior import MU, SIGMA, Intervals
from ...files.fit_summary import EventRow, Influence, Whiskers
from ..event_samples import event_metadata, model_name

WHISKER_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
# An event should move no headline number by more than this many half-widths.
MAX_MONTE_CARLO_ERROR = 0.03


def describe_event(
    name: str,
    posterior: pd.DataFrame,
    fit: Intervals,
    influence: Influence,
    error: float,
    effective: float | None,
) -> EventRow:
    """One row. ``error`` is in half-widths, and a joint fit knows the ``effective`` samples."""
    mean, std = checked_memory(posterior, name)
    score, precision = score_and_precision(mean, std)
    at_one = reweighting_health(score, precision)
    at_fit = reweighting_health(score, precision, fit[MU]["median"], fit[SIGMA]["median"])
    effective = effective or at_fit.effective_samples
    # Errors fall as 1 / sqrt(samples).
    shortfall = max((error / MAX_MONTE_CARLO_ERROR) ** 2, MIN_EFFECTIVE_SAMPLES / effective)
    metadata = event_metadata(posterior)
    record = metadata.get("record")
    waveform = record.get("waveform") if record else None
    return {
        "name": name,
        "label": metadata.get("label"),
        "model": model_name(posterior),
        "path": metadata.get("path"),
        "samples": len(score),
        "failed_samples": int(np.isnan(mean).sum()),
        "memory_snr": memory_snr(precision),
        "log_bayes_factor": log_mean_weight(at_one.log_weights),
        "effective_samples": effective,
        "trustworthy": bool(at_one.trustworthy and at_fit.trustworthy),
        "proven": metadata.get("proven"),
        "quadrupole_only": waveform.get("quadrupole_only") if waveform else None,
        **influence,
        "monte_carlo_error": error,
        "samples_needed": math.ceil(shortfall * len(score) - 1e-9)
        if shortfall > 1 + 1e-9
        else None,
    }


def whiskers(analyses: Sequence[pd.DataFrame]) -> list[Whiskers]:
    """For each analysis of one event, the WHISKER_LEVELS of mu_s, sigma_s and N(mu_s, sigma_s)."""
    rows: list[Whiskers] = []
    for analysis in analyses:
        mean, std = analysis[[MEAN, STD]].dropna().to_numpy().T
        amplitude = GaussianSum(mean, std)
        rows.append(
            {
                "model": model_name(analysis),
                "mean": np.quantile(mean, WHISKER_LEVELS).tolist(),
                "std": np.quantile(std, WHISKER_LEVELS).tolist(),
                "amplitude": [amplitude.quantile(q, np.median(mean)) for q in WHISKER_LEVELS],
            }
        )
    return rows
