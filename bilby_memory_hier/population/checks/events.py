"""What a reader needs to know about each event of a fit."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...core.amplitude import MEAN, STD, log_memory_factor, memory_snr
from ...core.columns import checked_memory
from ...core.importance import MIN_EFFECTIVE_SAMPLES, log_mean_weight, reweighting_health
from ...core.quadrature.gaussian_sum import GaussianSum
from ...core.quadrature.mixture import Mixture
from ..event_samples import model_name

WHISKER_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
# An event should move no headline number by more than this many half-widths.
MAX_MONTE_CARLO_ERROR = 0.03


def describe_event(
    name: str, posterior: pd.DataFrame, samples: Mixture, mean: float, width: float
) -> dict[str, Any]:
    """One row. The reweighting must hold both at A = 1 and at the fitted ``mean`` and ``width``."""
    score, precision, _ = samples
    at_one, at_fit = (reweighting_health(score, precision, *at) for at in ((1, 0), (mean, width)))
    waveform = (posterior.attrs.get("record") or {}).get("waveform") or {}
    return {
        "name": name,
        "label": posterior.attrs.get("label"),
        "model": model_name(posterior),
        "path": posterior.attrs.get("path"),
        "samples": len(score),
        "failed_samples": int(np.isnan(checked_memory(posterior, name)[0]).sum()),
        "memory_snr": memory_snr(precision),
        "log_bayes_factor": log_mean_weight(log_memory_factor(score, precision, 1.0, 0.0)),
        "effective_samples": at_fit.effective_samples,
        "trustworthy": bool(at_one.trustworthy and at_fit.trustworthy),
        "proven": posterior.attrs.get("proven"),
        "quadrupole_only": waveform.get("quadrupole_only"),
    }


def samples_needed(row: dict[str, Any]) -> int | None:
    """How many samples the event should have, if that is more. Errors fall as 1 / sqrt(samples)."""
    factor = max(
        (row["monte_carlo_error"] / MAX_MONTE_CARLO_ERROR) ** 2,
        MIN_EFFECTIVE_SAMPLES / row["effective_samples"],
    )
    return math.ceil(factor * row["samples"] - 1e-9) if factor > 1 + 1e-9 else None


def whiskers(analyses: Sequence[pd.DataFrame]) -> list[dict[str, Any]]:
    """For each analysis of one event, the WHISKER_LEVELS of mu_s, sigma_s and N(mu_s, sigma_s)."""
    rows = []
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
