"""The record of how an analysis got its memory columns. docs/format.md explains each entry."""

from typing import Any, NotRequired, TypedDict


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


class ProofRecord(TypedDict):
    proven: bool | None
    rows_compared: NotRequired[int]
    rows_missed: NotRequired[int]
    largest_errors: NotRequired[dict[str, float]]
    window_factor: NotRequired[str]


class EventSummary(TypedDict):
    samples: int
    failed: int
    memory_snr: float
    log_bayes_factor: float
    effective_samples: float
    pareto_k: float | None
    trustworthy: bool


class Record(TypedDict):
    """A Mixed label has ``drawn_from`` in place of ``sources`` and ``settings``."""

    format_version: int
    packages: dict[str, str]
    sources: NotRequired[dict[str, dict[str, str]]]
    settings: NotRequired[SettingsRecord]
    drawn_from: NotRequired[dict[str, int]]
    waveform: WaveformRecord
    proof: ProofRecord
    summary: EventSummary
