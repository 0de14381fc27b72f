"""What bilby_pipe does to strain before the likelihood sees it."""

import math
from dataclasses import replace
from typing import Any

import bilby
import lal
import numpy as np

from ...core.errors import InputError
from ...files.detector.strain import Strain
from ...waveform.ringdown import ARGUMENT as RINGDOWN
from ...waveform.sparse import is_sparse
from .settings import RunSettings, injection_arguments, rebuild_generator

# A GPS time in float64 is rounded to 0.24 microseconds.
_TIME_ROUNDING = 2e-6

DECIMATED_RATE, _FULL_RATE = 4096, 16384

TRUE_TIMES, EARLIER_SAMPLE, LATER_SAMPLE = "true times", "earlier sample", "later sample"


def is_between_samples(strain: Strain, time: float) -> bool:
    offset = (time - strain.start) * strain.rate
    return abs(offset - round(offset)) > _TIME_ROUNDING * strain.rate


def cut(strain: Strain, start: float, duration: float, rule: str = TRUE_TIMES) -> Strain:
    """The segment, cut by index.

    A start between samples moves to the nearest, so that each keeps its true time. The other
    rules repeat a script that cropped the data and then labelled them with the start it asked for.
    """
    offset, count = (start - strain.start) * strain.rate, round(duration * strain.rate)
    between = is_between_samples(strain, start)
    rounding = {EARLIER_SAMPLE: math.floor, LATER_SAMPLE: math.ceil}.get(rule) if between else None
    first = min(max(rounding(offset) if rounding else round(offset), 0), len(strain.values) - count)
    if between and rounding is None:
        start = strain.start + first / strain.rate
    return Strain(strain.values[first : first + count], start, strain.rate)


def resample(strain: Strain, rate: float, method: str, detector: str) -> Strain:
    if not np.isfinite(strain.values).all():
        raise InputError(f"the {detector} strain has a gap (NaN) within the segment.")
    ratio = strain.rate / rate
    if math.isclose(ratio, 1, rel_tol=1e-4):
        return replace(strain, rate=rate)
    if ratio < 1:
        raise InputError(
            f"the {detector} strain is sampled at {strain.rate:g} Hz, and the run used "
            f"{rate:g} Hz. Pass the 16 kHz files."
        )
    if method != "lal" or not math.log2(ratio).is_integer():
        return Strain(as_series(strain).resample(rate).value, strain.start, rate)
    series = lal.CreateREAL8TimeSeries(
        "", 0, 0, 1 / strain.rate, lal.DimensionlessUnit, len(strain.values)
    )
    series.data.data = strain.values
    lal.ResampleREAL8TimeSeries(series, 1 / rate)
    return Strain(series.data.data.copy(), strain.start, rate)


def decimation_gain(frequencies: np.ndarray) -> np.ndarray:
    """The amplitude of GWOSC's 4 kHz strain, relative to the 16 kHz strain that it was made from.

    ``scipy.signal.decimate`` runs a Chebyshev filter forwards and backwards. Its ripple leaves
    the strain 1.1% low at low frequencies. Above its passband nothing can be restored.
    """
    passband = 0.8 * DECIMATED_RATE / 2
    # The filter is digital, so it is a polynomial in the tangent of the frequency.
    x = np.tan(np.pi * np.minimum(frequencies, passband) / _FULL_RATE)
    ripple = np.cos(8 * np.arccos(np.minimum(x / np.tan(np.pi * passband / _FULL_RATE), 1)))
    return 1 / (1 + (10 ** (0.05 / 10) - 1) * ripple**2)


def undo_decimation(strain: Strain) -> Strain:
    if strain.rate != DECIMATED_RATE:
        return strain
    count = len(strain.values)
    gain = decimation_gain(np.fft.rfftfreq(count, 1 / strain.rate))
    return replace(strain, values=np.fft.irfft(np.fft.rfft(strain.values) / gain, count))


def gate(strain: Strain, arguments: dict[str, Any]) -> Strain:
    if not arguments:
        return strain
    try:
        return replace(strain, values=as_series(strain).gate(**arguments).value)
    except (TypeError, ValueError) as error:
        raise InputError(f"its gating {arguments} cannot be repeated ({error}).") from error


def as_series(strain: Strain) -> Any:
    from gwpy.timeseries import TimeSeries  # a second to import, and most runs need none of it

    return TimeSeries(strain.values, t0=strain.start, sample_rate=strain.rate)


def psd_span(settings: RunSettings) -> tuple[float, float]:
    """The start and duration of the strain from which bilby_pipe estimates a PSD."""
    config = settings.config
    duration = min(
        (config.number("psd_length") or 32) * settings.duration,
        config.number("psd_maximum_duration") or 1024,
    )
    offset = config.number("psd_start_time")
    return settings.start_time + (-duration if offset is None else offset), duration


def estimate_psd(strain: Strain, settings: RunSettings, roll_off: float) -> np.ndarray:
    config = settings.config
    overlap = config.number("psd_fractional_overlap")
    psd = as_series(gate(strain, config.mapping("psd_auto_gating_configuration"))).psd(
        fftlength=settings.duration,
        overlap=(0.5 if overlap is None else overlap) * settings.duration,
        window=("tukey", 2 * roll_off / settings.duration),
        method=config["psd_method"] or "median",
    )
    return np.column_stack([psd.frequencies.value, psd.value])


def inject(
    interferometer: Any, parameters: dict[str, Any], settings: RunSettings, in_time_domain: bool
) -> None:
    """Add the run's injection to the data.

    bilby_pipe adds it to real noise ``in_time_domain``, and bilby itself in the frequency domain.
    """
    config, source = settings.config, settings.source_model
    if is_sparse(source):
        source = "lal_binary_black_hole"
    arguments = injection_arguments(config, {}) or {}
    # A script's injection can say in its parameters that it had the ringdown.
    arguments |= {key: parameters[key] for key in [RINGDOWN] if key in parameters}
    source = config["injection_frequency_domain_source_model"] or source
    generator = rebuild_generator(replace(settings, source_model=source), arguments)
    data = interferometer.strain_data
    try:
        if in_time_domain:
            strain = Strain(data.time_domain_strain, data.start_time, data.sampling_frequency)
            series, _ = bilby.gw.detector.inject_signal_into_gwpy_timeseries(
                as_series(strain), generator, dict(parameters), interferometer.name
            )
            data.set_from_gwpy_timeseries(series)
        else:
            polarizations = generator.frequency_domain_strain(dict(parameters))
            interferometer.inject_signal_from_waveform_polarizations(parameters, polarizations)
    except (KeyError, RuntimeError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"its injection cannot be made again ({error!r}). Pass the run's --data-dump."
        ) from error
