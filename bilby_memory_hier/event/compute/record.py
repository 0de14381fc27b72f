"""The columns, and the record of how they were made."""

import json
import math
from collections.abc import Mapping
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

from ... import __version__
from ...core.amplitude import MEAN, STD, memory_snr, score_and_precision
from ...core.importance import log_mean_weight, reweighting_health
from ...files.results.analysis import FORMAT_VERSION
from ...files.results.record import (
    EventSummary,
    ProofRecord,
    Record,
    SettingsRecord,
    WaveformRecord,
)

_PACKAGES = ("bilby", "bilby_pipe", "gwpy", "lalsuite", "numpy", "pyseobnr", "scipy")


def package_versions() -> dict[str, str]:
    versions = {"bilby_memory_hier": __version__}
    for package in _PACKAGES:
        try:
            versions[package] = version(package)
        except PackageNotFoundError:
            continue
    return versions


def summarize(columns: Mapping[str, np.ndarray]) -> EventSummary:
    """An event's numbers at A = 1. A failed row counts with a memory factor of 1."""
    score, precision = score_and_precision(columns[MEAN], columns[STD])
    health = reweighting_health(score, precision)
    return {
        "samples": len(score),
        "failed": int(np.isnan(columns[MEAN]).sum()),
        "memory_snr": memory_snr(precision),
        "log_bayes_factor": log_mean_weight(health.log_weights),
        "effective_samples": health.effective_samples,
        "pareto_k": health.pareto_k if math.isfinite(health.pareto_k) else None,
        "trustworthy": health.trustworthy,
    }


def make_record(
    columns: Mapping[str, np.ndarray],
    waveform: WaveformRecord,
    proof: ProofRecord,
    settings: SettingsRecord | None = None,
) -> Record:
    """A record of plain JSON values, with the version, the packages and the summary added."""
    record: Record = {
        "format_version": FORMAT_VERSION,
        "packages": package_versions(),
        "waveform": waveform,
        "proof": proof,
        "summary": summarize(columns),
    }
    if settings:
        record["settings"] = settings
    return json.loads(json.dumps(record, default=_plain))


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
