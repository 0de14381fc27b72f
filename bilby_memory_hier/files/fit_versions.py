"""A fit's folder of an earlier format, brought up to date in memory. Its files stay as they are."""

from typing import Any

import numpy as np

from ..core.signs import SignEvidence, sign_evidence
from .fit_summary import WHISKER_KINDS, lacks_32_mode, lacks_ringdown

_VERSION_1_NOTE = (
    "This fit has format version 1. It used the paper's template, gave the samples no weights, "
    "and gave failed rows a memory factor of 1. Run bilby_memory_fit again for today's method, "
    "and for each event's posterior on A."
)


def upgrade_fit(summary: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Add what version 2 has. A number that version 1 did not keep is None."""
    if summary["format_version"] > 1:
        return
    for fit in (summary, summary["memory_only"]):
        fit.update(template="paper", paper=None, background=None)
    summary["memory_only"]["notes"] = []
    # Version 1 took these from the memory-only fit, even beside a joint one.
    for key in ("shared_amplitude", "log_bayes_factor_memory"):
        summary["memory_only"][key] = summary[key]
    summary["log_bayes_factor_error"] = None
    summary["notes"].append(_VERSION_1_NOTE)
    if summary["joint"]:
        summary["joint"].update(warnings=[], population=None, draws=None)
    for row in summary["events"]:
        recorded = row["quadrupole_only"] is not None
        row.update(
            dict.fromkeys(["amplitude", "probability_positive", "sign_balance", "signs_told"]),
            template="paper",
            log_bayes_factor_error=None,
            convention_known=recorded,
            lacks_32_mode=lacks_32_mode(row["model"], row["quadrupole_only"]),
            lacks_ringdown=lacks_ringdown(row["model"]),
            lal_drift=None,
            approximate=False,
            background_variance=None,
            background_trials=None,
            noise_differs=False,
        )
    shown = [(each["name"], w) for each in summary["most_influential"] for w in each["whiskers"]]
    arrays["whiskers.name"] = np.array([name for name, _ in shown])
    arrays["whiskers.model"] = np.array([row["model"] for _, row in shown])
    arrays["whiskers.levels"] = np.array([[row[key] for key in WHISKER_KINDS] for _, row in shown])
    for name in ("snr", "probability"):
        arrays[f"signed_snrs.{name}"] = arrays.pop(f"templates.{name}")
    evidence = _sign_evidence(summary, arrays["signed_snrs.snr"], arrays["signed_snrs.probability"])
    arrays.update({f"signs.{key}": np.array(value) for key, value in evidence._asdict().items()})


def _sign_evidence(summary: dict[str, Any], snr: np.ndarray, share: np.ndarray) -> SignEvidence:
    """Rebuild the evidence for uneven signs, which version 1 did not keep, from its SNRs."""
    size = np.maximum((share * np.abs(snr)).sum(axis=1), 1e-100)
    balance = (share * snr).sum(axis=1) / size
    unevenness = np.maximum(1, (share * snr**2).sum(axis=1) / size**2)
    samples = np.array([row["samples"] for row in summary["events"]])
    noise = np.maximum(1 - balance**2, 0) * unevenness / samples
    # A balance under its noise was stored as zero. Its square then averages 0.29 of the noise.
    return sign_evidence(size**2, balance**2 + noise * np.where(balance > 1e-9, 1, 0.29), noise)


def upgrade_forecast(forecast: dict[str, Any]) -> None:
    if forecast["format_version"] > 1:
        return
    for recipe in forecast["recipe"].values():
        recipe["no_answer"] = None
    if simulation := forecast["simulation"]:
        simulation.update(no_answer=None, relative_error=None)
