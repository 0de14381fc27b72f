"""The waveform generator that a run used, from bilby's own models only."""

import re
from typing import Any

import bilby
from bilby.gw import WaveformGenerator

from ...core.errors import InputError
from ...waveform.source import binary_black_hole_with_memory
from .settings import RunSettings

_GENERATOR_FLAGS = ("spinning", "eccentric", "tidal")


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


def _not_bilbys(what: str, name: str) -> str:
    return (
        f"its {what} {name} is not one of bilby's, and code that a file names is never run. "
        "Build the likelihood yourself and call add_memory."
    )
