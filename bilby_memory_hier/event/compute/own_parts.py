"""Refuse a user's likelihood if its generator, response or noise model differs from bilby's."""

import copy
import inspect
from collections.abc import Sequence
from typing import Any

import bilby
import numpy as np

from ...core.errors import InputError, WaveformFailure
from ...waveform.own_generator import check_generator, is_own
from ...waveform.settings import Polarizations
from .calibration import Curves
from .likelihood import PlainLikelihood
from .samples import MARGINALIZED_COLUMN

_ROWS = 3
_LOG_LIKELIHOOD_TOLERANCE = 1e-2


def check_own_parts(
    plain: PlainLikelihood, likelihood: Any, interferometers: Sequence[Any], others: Any
) -> None:
    """Compare a few samples with the user's generator, detectors and likelihood themselves.

    ``others`` is a DataFrame of the columns that we do not read, and that their code may.
    """
    # A waveform can take seconds, and those of bilby's own classes need no more than one.
    has_own = is_own(plain.generator) or is_own(likelihood)
    count = min(_ROWS if has_own else 1, len(plain.usable))
    samples = []
    for row in plain.usable[np.linspace(0, len(plain.usable) - 1, count).astype(int)]:
        ours = plain.parameters(row)
        parameters = {name: column.iloc[row] for name, column in others.items()} | ours
        _check_response(plain, likelihood, interferometers, parameters)
        if not has_own and type(plain.generator) is bilby.gw.WaveformGenerator:
            return
        try:
            waveform = plain.evaluator.sampled_waveform(ours)
        except WaveformFailure:
            continue
        check_generator(plain.generator, parameters, waveform, plain.waveform.model.settings.band)
        samples.append((parameters, waveform))
    if is_own(likelihood) and isinstance(likelihood, bilby.Likelihood):
        _check_likelihood(plain, likelihood, samples)


def _check_response(
    plain: PlainLikelihood,
    likelihood: Any,
    interferometers: Sequence[Any],
    parameters: dict[str, Any],
) -> None:
    marginalizes_calibration = getattr(likelihood, "calibration_marginalization", False)
    for detector, interferometer in zip(plain.detectors, interferometers, strict=True):
        flat = np.ones(len(interferometer.frequency_array), dtype=complex)
        wave = {"plus": flat, "cross": 1j * flat}
        theirs = interferometer.get_detector_response(wave, parameters)
        theirs = theirs[interferometer.frequency_mask] * detector.whitening
        # The likelihood applies the curves that it marginalises over, and not the detector.
        if isinstance(detector.calibration, Curves) and marginalizes_calibration:
            theirs *= detector.calibration.factor(parameters)
        (ours,) = detector.whitened(parameters, wave)
        if np.linalg.norm(ours - theirs) > 1e-6 * np.linalg.norm(theirs):
            raise InputError(f"{detector.name} has a response of its own, which is not supported.")


def _check_likelihood(
    plain: PlainLikelihood, likelihood: Any, samples: list[tuple[dict[str, Any], Polarizations]]
) -> None:
    """Compare the user's likelihood with the Gaussian one, for these samples and waveforms."""
    own = _unmarginalized(likelihood, plain)
    transient = bilby.gw.GravitationalWaveTransient
    is_transient = isinstance(own, transient)
    # These two add nothing to the ratio: the first is not a number, and the second calls it.
    inherited = (bilby.Likelihood.log_likelihood, transient.log_likelihood)
    has_full = getattr(own.log_likelihood, "__func__", None) not in inherited
    refusal = f"its likelihood, a {type(own).__name__}, has a log likelihood"
    reason = "The memory's columns hold only for that noise."
    offsets = []
    for parameters, waveform in samples:
        products = np.sum([each.products(parameters, waveform) for each in plain.detectors], axis=0)
        ours = products[1] - products[0] / 2
        tolerance = _LOG_LIKELIHOOD_TOLERANCE * (products[0] ** 0.5 * 15 if plain.is_sparse else 1)
        if is_transient or not has_full:
            theirs = _call(own, "log_likelihood_ratio", parameters)
        if is_transient and not abs(theirs - ours) < tolerance:
            raise InputError(
                f"{refusal} ratio of {theirs:.2f} where Gaussian noise gives {ours:.2f}. {reason}"
            )
        # Another class may have no ratio, and a log likelihood may include any constant.
        if has_full:
            theirs = _call(own, "log_likelihood", parameters)
        offsets.append(theirs - ours)
        if not np.ptp(offsets) < 2 * tolerance:
            raise InputError(
                f"{refusal} that departs from Gaussian noise's by {np.ptp(offsets):.2f} between "
                f"two samples. {reason}"
            )


def _unmarginalized(likelihood: Any, plain: PlainLikelihood) -> Any:
    """A copy of the likelihood that takes the samples as ``plain`` does."""
    own = copy.deepcopy(likelihood)
    for name in MARGINALIZED_COLUMN:
        if name != "calibration":
            setattr(own, f"{name}_marginalization", False)
    if getattr(own, "calibration_marginalization", False):
        raise InputError(f"a {type(own).__name__} that marginalises calibration is not supported.")
    own.reference_frame, own.time_reference = "sky", "geocent"
    own.waveform_generator.parameter_conversion = plain.generator.parameter_conversion
    return own


def _call(likelihood: Any, name: str, parameters: dict[str, Any]) -> float:
    method, parameters = getattr(likelihood, name), {"memory_amplitude": 0.0, **parameters}
    if "parameters" in inspect.signature(method).parameters:
        return float(np.real(method(parameters)))
    likelihood.parameters.update(parameters)
    return float(np.real(method()))
