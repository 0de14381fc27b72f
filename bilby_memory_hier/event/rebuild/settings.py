"""Read a run's settings from its result file, and rebuild its waveform generator."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import bilby
from bilby.gw import WaveformGenerator

from ...core.errors import InputError
from ...files.results.analysis import Analysis
from ...files.stored import as_mapping
from ...waveform.settings import PN_ORDERS
from ...waveform.source import binary_black_hole_with_memory
from ...waveform.sparse import is_sparse
from ..compute.samples import MARGINALIZED_COLUMN
from ..options import Options
from .config import Config, as_number, as_value, later_changes, read_config

MAX_SEGMENT_SAMPLES = 1 << 24

_POST_TRIGGER_DURATION = 2.0
_LARGEST_PN_ORDER = 20
_XHM_RELEASES = (122019, 122022)
_GENERATOR_FLAGS = ("spinning", "eccentric", "tidal")


@dataclass(frozen=True)
class RunSettings:
    """The settings of a run's likelihood.

    A band edge that the file does not record is absent from its dict, and such a roll-off is None.
    """

    detectors: list[str]
    duration: float
    sampling_frequency: float
    start_time: float
    minimum_frequency: dict[str, float]
    maximum_frequency: dict[str, float]
    roll_off: float | None
    channels: dict[str, str]
    source_model: str
    generator_class: str
    generator_flags: dict[str, Any]
    waveform_arguments: dict[str, Any]
    reference_frame: str
    time_reference: str
    marginalized: list[str]
    is_sparse: bool
    config: Config

    def time_slide(self, detector: str) -> float:
        """How much later than the segment's own times a detector's strain was taken."""
        if self.config["timeslide_file"] and not self.config["timeslide_dict"]:
            raise InputError("its time slides came from a timeslide-file. Pass its --data-dump.")
        return as_number(self.config.mapping("timeslide_dict").get(detector, 0), "timeslide_dict")


def read_settings(analysis: Analysis, options: Options) -> RunSettings:
    """Take each setting from the options, or else bilby's record, or else the configuration."""
    config, likelihood = read_config(analysis), analysis.likelihood
    digest = analysis.summary
    # bilby_pipe's reweighting step leaves the record of the likelihood that it replaced.
    changes = Config(later_changes(analysis))

    def recorded(key: str, config_key: str | None = None) -> Any:
        values = (Config(likelihood)[key], config[config_key or key], Config(digest)[key])
        return next((value for value in values if value is not None), None)

    duration, rate = recorded("duration"), recorded("sampling_frequency")
    if duration is None or rate is None:
        raise InputError(
            "it records neither a likelihood nor a configuration, so the segment is unknown. "
            "Build the likelihood yourself and call add_memory."
        )
    duration, rate = as_number(duration, "duration"), as_number(rate, "sampling_frequency")
    if duration <= 0 or not 0 < duration * rate <= MAX_SEGMENT_SAMPLES:
        raise InputError(
            f"its segment of {duration:g} s at {rate:g} Hz must have between 1 and "
            f"{MAX_SEGMENT_SAMPLES:,} samples."
        )
    if recorded("time_domain_source_model") and not recorded("frequency_domain_source_model"):
        raise InputError("it used a time-domain source model, which is not supported.")

    detectors = _detectors(analysis, config, digest)
    minimum = config.frequencies("minimum_frequency", detectors)
    maximum = config.frequencies("maximum_frequency", detectors)
    source = changes["frequency_domain_source_model"] or recorded("frequency_domain_source_model")
    source = str(source or "lal_binary_black_hole")
    generator = changes["waveform_generator"] or recorded(
        "waveform_generator_class", "waveform_generator"
    )
    flags = as_mapping(likelihood.get("waveform_generator_meta_data"))
    channels = {**config.mapping("channel_dict"), **options.channel}
    return RunSettings(
        detectors=detectors,
        duration=duration,
        sampling_frequency=rate,
        start_time=_start_time(analysis, recorded("start_time"), config, duration),
        minimum_frequency=_band_edge(minimum, options.minimum_frequency, detectors),
        maximum_frequency=_band_edge(maximum, options.maximum_frequency, detectors),
        roll_off=config.number("tukey_roll_off") if options.roll_off is None else options.roll_off,
        channels={
            name: f"{name}:{str(channel).removeprefix(f'{name}:')}"
            for name, channel in channels.items()
        },
        source_model=source,
        generator_class=str(generator or ""),
        generator_flags=flags or config.mapping("waveform_generator_constructor_dict"),
        waveform_arguments=_waveform_arguments(analysis, config, digest, detectors, options),
        reference_frame=str(recorded("reference_frame") or "sky"),
        time_reference=str(recorded("time_reference") or "geocent"),
        marginalized=[name for name in MARGINALIZED_COLUMN if recorded(f"{name}_marginalization")],
        is_sparse=is_sparse(source, config["likelihood_type"]),
        config=config,
    )


def _detectors(analysis: Analysis, config: Config, digest: dict[str, Any]) -> list[str]:
    """The detectors analysed. The configuration, like the PSDs, may list more."""
    names = (
        analysis.detectors
        or Config(digest).names("IFOs")
        or [name.upper() for name in config.names("detectors")]
    )
    if not names:
        raise InputError("it does not say which detectors were analysed.")
    return sorted(names)


def _start_time(analysis: Analysis, recorded: Any, config: Config, duration: float) -> float:
    if recorded is not None:
        return as_number(recorded, "start_time")
    trigger = analysis.trigger_time
    if trigger is None:
        raise InputError("it records no trigger time, and has no column geocent_time.")
    after = config.number("post_trigger_duration")
    return trigger + (_POST_TRIGGER_DURATION if after is None else after) - duration


def _band_edge(
    recorded: dict[str, float], given: float | Mapping[str, float] | None, detectors: list[str]
) -> dict[str, float]:
    if given is not None:
        recorded = recorded | dict(
            given if isinstance(given, Mapping) else dict.fromkeys(detectors, given)
        )
    return {name: recorded[name] for name in detectors if name in recorded}


def _configured_arguments(config: Config, detectors: list[str]) -> dict[str, Any]:
    """The waveform's arguments, as bilby_pipe derives them from its configuration.

    The waveform gets the widest of the detectors' bands, and its minimum frequency may be 0.
    """
    arguments = {
        "waveform_approximant": config["waveform_approximant"],
        "reference_frequency": config.number("reference_frequency"),
        "minimum_frequency": min(
            config.frequencies("minimum_frequency", detectors).values(), default=None
        ),
        "maximum_frequency": max(
            config.frequencies("maximum_frequency", detectors).values(), default=None
        ),
        "mode_array": config.modes("mode_array"),
        **{key: config[key] for key in PN_ORDERS},
        **config.mapping("waveform_arguments_dict"),
    }
    return {key: value for key, value in arguments.items() if value is not None}


def _waveform_arguments(
    analysis: Analysis,
    config: Config,
    digest: dict[str, Any],
    detectors: list[str],
    options: Options,
) -> dict[str, Any]:
    recorded = as_mapping(analysis.likelihood.get("waveform_arguments"))
    configured = _configured_arguments(config, detectors)
    if recorded:
        changed = _configured_arguments(Config(later_changes(analysis)), detectors)
        arguments = configured | recorded | changed
    else:
        arguments = as_mapping(digest.get("approximant_flags")) | configured
        for key, name in (("f_ref", "reference_frequency"), ("f_low", "minimum_frequency")):
            if key in digest:
                arguments.setdefault(name, digest[key])
    if analysis.approximant:
        arguments.setdefault("waveform_approximant", analysis.approximant)
    arguments |= options.waveform_arguments
    arguments = {key: as_value(value) for key, value in arguments.items()}
    for key in set(PN_ORDERS) & set(arguments):
        if not -1 <= (order := as_number(arguments[key], key)) <= _LARGEST_PN_ORDER:
            raise InputError(f"its {key} = {order:g} is not a post-Newtonian order.")
        arguments[key] = round(order)
    # No file can hold LAL's own dictionary. The proof shows if anything in it mattered.
    arguments.pop("lal_waveform_dictionary", None)
    # LAL crashes the whole process on any other value.
    if (release := arguments.get("PhenomXHMReleaseVersion")) not in (None, *_XHM_RELEASES):
        raise InputError(f"PhenomXHMReleaseVersion is {release!r}, not one of {_XHM_RELEASES}.")
    if "mode_array" in arguments:
        # The modes may be stored as numbers, as text, or as text for each pair.
        arguments["mode_array"] = Config(arguments).modes("mode_array")
    return arguments


def injection_arguments(config: Config, of_run: Mapping[str, Any]) -> dict[str, Any] | None:
    """The waveform arguments of a run's injection. None if it had a source model of its own."""
    source = str(config["injection_frequency_domain_source_model"] or "")
    if "." in source and not source.startswith(("bilby.", "bilby_memory_hier.")):
        return None
    arguments = {**of_run, **config.mapping("injection_waveform_arguments")}
    if approximant := config["injection_waveform_approximant"]:
        arguments["waveform_approximant"] = approximant
    return arguments


def rebuild_generator(settings: RunSettings, extra_arguments: dict[str, Any]) -> WaveformGenerator:
    # PESummary joins module and name with no dot.
    kind = re.sub(r"^(bilby\.gw\.)?(waveform_generator\.?)?", "", settings.generator_class)
    name = re.sub(r"^bilby\.gw\.source\.?", "", settings.source_model)
    source = vars(bilby.gw.source).get(name)
    if name.startswith("bilby_memory_hier") and name.endswith("binary_black_hole_with_memory"):
        source = binary_black_hole_with_memory
    elif getattr(source, "__module__", None) != bilby.gw.source.__name__:
        raise InputError(_not_bilbys("source model", settings.source_model))
    common = {
        "duration": settings.duration,
        "sampling_frequency": settings.sampling_frequency,
        "start_time": settings.start_time,
        "frequency_domain_source_model": source,
        "waveform_arguments": settings.waveform_arguments | extra_arguments,
    }
    if kind in ("", "WaveformGenerator", "LALCBCWaveformGenerator"):
        return WaveformGenerator(**common)
    if kind != "GWSignalWaveformGenerator":
        raise InputError(_not_bilbys("waveform generator", settings.generator_class))
    flags = {
        key: value for key, value in settings.generator_flags.items() if key in _GENERATOR_FLAGS
    }
    try:
        return bilby.gw.waveform_generator.GWSignalWaveformGenerator(**flags, **common)
    except (ImportError, ValueError, KeyError) as error:
        raise InputError(
            f"gwsignal cannot load {settings.waveform_arguments.get('waveform_approximant')} "
            f"({error}). The SEOBNRv5 models need the `eob` extra."
        ) from error


def check_likelihood_type(config: Config) -> None:
    """Refuse a likelihood that need not be the Gaussian one. The SNRs would not show that."""
    kind = str(config["likelihood_type"] or "")
    if kind == "zero":
        raise InputError("its likelihood-type is zero, so its samples are the prior's.")
    if "." in kind and not kind.startswith("bilby."):
        raise InputError(_not_bilbys("likelihood", kind))


def _not_bilbys(what: str, name: str) -> str:
    return (
        f"its {what} {name} is not one of bilby's, and code that a file names is never run. "
        "Build the likelihood yourself and call add_memory."
    )
