"""What summary.json and forecast.json hold. The manual explains each key."""

from typing import Any, Literal, TypedDict

from ..core.quadrature.posterior import Interval, Intervals, Level, Parameter
from .fit_files import Stamp

Hypothesis = Literal["general_relativity", "no_memory"]
# Each level of a half-width, against the catalog's size.
Band = dict[Level, list[float]]


WHISKER_KINDS: tuple[Literal["mean", "std", "amplitude"], ...] = ("mean", "std", "amplitude")
# Records of format version 1 do not say which models lack the (3, 2) mode.
_WITHOUT_32_MODE = ("IMRPhenomTHM", "IMRPhenomTPHM", "SEOBNRv4HM", "SEOBNRv4PHM")


def lacks_32_mode(model: str, quadrupole_only: bool | None) -> bool:
    """Whether a model lacks the (3, 2) mode, going by its name, for a record that does not say."""
    return bool(quadrupole_only) or model.startswith(_WITHOUT_32_MODE)


def lacks_ringdown(model: str, recorded: str | None = None) -> bool:
    """Whether a model lacks the (2, 0) ringdown that its data have, by its record or its name."""
    return "added" in recorded if recorded else model.startswith(("IMRPhenom", "SEOBNR"))


class SharedAmplitude(Interval):
    edges: list[str]


class PaperEstimate(Intervals):
    shared_amplitude: SharedAmplitude
    # None if too few of a population's draws fit both hypotheses.
    log_bayes_factor_memory: float | None


class BackgroundSummary(TypedDict):
    """What the time slides give. The numbers are None if no event has usable slides."""

    n_events: int
    left_out: list[dict[str, str]]
    variance: float | None
    variance_error: float | None
    noise_differs: bool
    flagged: list[str]
    statistic: float | None
    spread: float | None
    slides: int
    p_value: float | None
    p_value_is_limit: bool
    changed_rows: list[str]
    rescaled: Intervals | None


class FitSummary(Intervals):
    n_events: int
    template: str
    paper: PaperEstimate | None
    background: BackgroundSummary | None
    bounds: dict[str, list[float]]
    edges: list[str]


class GridSummary(FitSummary):
    log_bayes_factor: float | None
    notes: list[str]


class Verdict(TypedDict):
    credible_level: float | None
    allowed: bool | None


class Verdicts(TypedDict):
    general_relativity: Verdict
    no_memory: Verdict


class MemoryOnly(GridSummary, Verdicts):
    shared_amplitude: SharedAmplitude
    log_bayes_factor_memory: float | None


class SamplerDiagnostics(TypedDict, total=False):
    min_effective_samples: float
    # Of the draws, once the memory has weighted them. Absent if the sampler had the memory too.
    effective_share: float
    # NUTS
    chains: int
    draws: int
    r_hat: dict[str, float | None]
    effective_samples: dict[str, float]
    max_r_hat: float | None
    divergences: int
    warmup: int
    steps_a_draw: float
    accepted_share: float
    # dynesty
    live_points: int
    likelihood_calls: int
    log_evidence: float
    log_evidence_error: float


class SumDiagnostics(TypedDict):
    thresholds: dict[str, float]
    penalised_share: float
    event_penalised_share: float
    selection_penalised_share: float
    variance: float | None
    variance_of_events: float | None
    variance_of_selection: float | None
    max_variance: float | None
    share_above_max_variance: float
    event_effective_samples: list[float]
    selection_effective_samples: float | None


class PenaltyDiagnostics(TypedDict, total=False):
    """How far the penalties move the posterior. A folder of format version 1 has neither key."""

    penalty_shapes_answer: bool
    penalty_shifts: dict[str, float]


class Diagnostics(SamplerDiagnostics, SumDiagnostics, PenaltyDiagnostics):
    sampler: str
    backend: str
    seed: int
    event_share_outside_support: list[float]


class ModelCheck(TypedDict):
    events: int
    agrees: bool
    # The slope that agrees least, the event that misses it most, and by how much all events do:
    # in Monte Carlo errors, and as a share of the slope.
    hyperparameter: str
    event: str
    miss: float
    share: float
    # The hyperparameters against which all events' slopes are off alike.
    common_slopes: list[str]


class ReusedFit(TypedDict):
    source: str
    models: list[str]
    events_listed: bool
    events_not_in_fit: list[str]
    events_not_given: list[str]
    model_check: ModelCheck | None


class PopulationDraws(TypedDict):
    distinct: int
    used: int
    effective: float
    with_memory: bool
    # The largest rms error of a headline number, in half-widths: from using only some of the
    # draws, and from that and their finite number together.
    subset_error: float
    error: float


class JointSummary(TypedDict):
    problems: list[str]
    warnings: list[str]
    hyperparameters: dict[str, Interval]
    # None if the population was fitted elsewhere. ``population`` then says how it was used.
    diagnostics: Diagnostics | None
    population: ReusedFit | None
    # None in a folder of format version 1, whose checks held the population fixed.
    draws: PopulationDraws | None


class Doubled(Intervals):
    bounds: dict[str, list[float]]


class PriorDependence(TypedDict):
    depends_on_bounds: bool
    probability_moved: float
    doubled: Doubled


class Bootstrap(TypedDict):
    resamples: int
    mu_memory: dict[str, Interval]
    sigma_memory: dict[str, Interval]
    amplitude: dict[str, Interval]


class WaveformSwap(Intervals):
    model: str
    n_swapped: int
    largest_shift: float


class Whiskers(TypedDict):
    model: str
    mean: list[float]
    std: list[float]
    amplitude: list[float]


class InfluentialEvent(TypedDict):
    name: str
    whiskers: list[Whiskers]


class Influence(TypedDict):
    influence: float
    mu_memory_shift: float
    sigma_memory_shift: float


class EventNoise(TypedDict):
    background_variance: float | None
    background_trials: float | None
    noise_differs: bool


class EventRow(Influence, EventNoise):
    name: str
    label: str | None
    model: str
    path: str | None
    samples: int
    failed_samples: int
    template: str
    memory_snr: float
    # These five are None in a folder of format version 1.
    amplitude: Interval | None
    probability_positive: float | None
    sign_balance: float | None
    signs_told: bool | None
    log_bayes_factor_error: float | None
    log_bayes_factor: float | None
    effective_samples: float
    trustworthy: bool
    proven: bool | None
    convention_known: bool
    quadrupole_only: bool | None
    lacks_32_mode: bool
    # It was fitted with the paper's template, which takes the missing ringdown for memory.
    lacks_ringdown: bool
    # From the record: the model, the recorded and installed versions, and the rms in mu/sigma.
    lal_drift: dict[str, Any] | None
    monte_carlo_error: float
    samples_needed: int | None
    # The population's fit lacked the event.
    approximate: bool


class Summary(Stamp, FitSummary, Verdicts):
    analysis: Literal["memory-only", "joint"]
    seed: int
    memory_only: MemoryOnly
    joint: JointSummary | None
    shared_amplitude: SharedAmplitude
    log_bayes_factor_memory: float | None
    log_bayes_factor_error: float | None
    prior_dependence: PriorDependence
    bootstrap: Bootstrap
    monte_carlo_error: dict[Parameter, dict[Level, float]]
    needs_more_samples: list[str]
    waveform_dependence: list[WaveformSwap]
    most_influential: list[InfluentialEvent]
    failed_samples: int
    events: list[EventRow]
    left_out: list[dict[str, str]]
    cuts: dict[str, object]
    notes: list[str]
    warnings: list[str]


class Recipe(TypedDict):
    mu_half_width: float
    variance_half_width: float
    n_events: int
    sizes: list[float]
    half_width: Band
    events_needed: int | None
    years: list[float] | None
    # Why there is no number, if there is none. The curves are then empty.
    no_answer: str | None


class SimulationCheck(TypedDict):
    n_events: int
    measured: float
    simulated: Interval
    consistent: bool | None


class Simulation(TypedDict):
    gain: float
    seed: int
    catalogs: int
    sizes: list[int]
    half_width: dict[str, Band]
    # These two are by quantity, and then by goal: a number of sigmas, or a ln Bayes factor.
    events_needed: dict[str, dict[str, int | None]]
    years: dict[str, dict[str, list[float] | None]]
    relative_error: float | None
    check: SimulationCheck | None
    no_answer: str | None


class Forecast(Stamp):
    rates: list[float]
    recipe: dict[str, Recipe]
    simulation: Simulation | None
    from_failed_fit: bool
