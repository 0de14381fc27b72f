"""The record of how an analysis got its memory columns. docs/format.md explains each entry."""

import re
from typing import Any, NotRequired, TypedDict

from ...core.quadrature.posterior import Interval


class SettingsRecord(TypedDict, total=False):
    duration: float
    sampling_frequency: float
    waveform_arguments: dict[str, Any]
    detectors: dict[str, dict[str, float | str | None]]
    # The rest are only for a likelihood that was rebuilt from its file.
    roll_off: float | None
    guessed: dict[str, Any]
    marginalized: list[str]
    allow_unproven: bool
    calibration_missing: bool
    max_samples: int | None
    seed: int


class WaveformRecord(TypedDict):
    approximant: str
    modes: NotRequired[list[list[int]]]
    sign: NotRequired[int]
    sign_measured: bool
    quadrupole_only: bool
    has_32_mode: NotRequired[bool]
    start_error: float


class DriftRecord(TypedDict):
    model: str
    recorded: str
    installed: str
    rms: float
    lalsuite: str


class ProofRecord(TypedDict):
    proven: bool | None
    rows_compared: NotRequired[int]
    rows_missed: NotRequired[int]
    largest_errors: NotRequired[dict[str, float]]
    window_factor: NotRequired[str]
    lal_drift: NotRequired[DriftRecord]
    signal_missing: NotRequired[list[str]]


class EventSummary(TypedDict):
    samples: int
    failed: int
    memory_snr: float
    log_bayes_factor: float
    effective_samples: float
    pareto_k: float | None
    trustworthy: bool
    # Format 1 has none of the rest.
    template: NotRequired[str]
    weighted: NotRequired[bool]
    log_bayes_factor_error: NotRequired[float]
    amplitude: NotRequired[Interval]
    probability_positive: NotRequired[float]
    sign_balance: NotRequired[float]
    signs_told: NotRequired[bool]
    background_variance: NotRequired[float | None]


class SlidesRecord(TypedDict):
    variance: float
    trials: float
    loudest: float
    loudest_time: float
    samples: int
    effective_samples: float
    zero_lag: float
    sample_spread: float
    step: float
    lags: list[list[int]]
    scale: float
    scores: str


class RowsRecord(TypedDict):
    columns: list[str]
    distinct: int
    digest: str
    filter: str


class OriginRecord(TypedDict, total=False):
    name: str
    labels: list[str]


class Method(TypedDict):
    """The part of a record that says how the columns were made.

    A Mixed label has ``drawn_from`` in place of ``sources`` and ``settings``.
    """

    sources: NotRequired[dict[str, dict[str, str]]]
    settings: NotRequired[SettingsRecord]
    drawn_from: NotRequired[dict[str, int]]
    waveform: WaveformRecord
    proof: ProofRecord
    # Format 1 has none of the rest.
    ringdown: NotRequired[str]
    amplitude_prior: NotRequired[str]
    # By template. It is empty if ``no_slides`` gives a reason.
    slides: NotRequired[dict[str, SlidesRecord]]
    no_slides: NotRequired[str]


class Record(Method):
    format_version: int
    packages: dict[str, str]
    summary: EventSummary
    # Format 1 has none of the rest.
    rows: NotRequired[RowsRecord]
    copied_from: NotRequired[OriginRecord]
    passed_over: NotRequired[dict[str, str]]


def is_well_formed(record: dict[str, Any]) -> bool:
    """Whether a record read from a file has the entries that its readers rely on."""
    parts: dict[str, Any] = {"proof": ProofRecord, "waveform": WaveformRecord, "rows": RowsRecord}
    # Without a fingerprint only the proof is read, and the summary if it is there.
    for part in parts if "rows" in record else ["proof"]:
        if not (
            isinstance(record.get(part), dict)
            and record[part].keys() >= parts[part].__required_keys__
        ):
            return False
    encoded = str(record["rows"]["filter"]) if "rows" in record else "AAAA"
    return len(encoded) % 4 == 0 and bool(re.fullmatch("[A-Za-z0-9+/]+={0,2}", encoded))
