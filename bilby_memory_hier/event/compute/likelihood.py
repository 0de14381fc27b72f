"""From a likelihood to its columns: check a few samples, evaluate all, and then check all.

The likelihood may have been rebuilt from a file, or given by the user. The check, or "proof",
compares it with the SNRs that the run stored.
"""

import copy
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import bilby
import lalsimulation
import numpy as np
import pandas as pd
from bilby.gw import WaveformGenerator

from ...core.amplitude import Overlaps, amplitude_columns, amplitude_parabola
from ...core.columns import template_columns
from ...core.errors import InputError, WaveformFailure
from ...files.results.record import Method, SettingsRecord
from ...files.results.slides import slides_record
from ...files.results.trust import no_signal_message
from ...waveform.memory import MemoryWaveform
from ...waveform.settings import Polarizations
from ...waveform.sparse import on_full_grid
from ...waveform.templates import Template, without_ringdown
from .detector import Detector
from .evaluate import Block, Evaluator, Results, evaluate
from .lal_drift import known_drift
from .proof import MAX_MISSED_FRACTION, Proof, StoredValues, Window, detectors_without_signal
from .record import package_versions
from .sampled_amplitude import AMPLITUDE, describe_prior, log_amplitude_integral
from .slides import FEWEST_LAGS, Slider, choose_lags, choose_rows, no_room_reason

MAX_SAMPLES = 5_000_000
_PROBE_ROWS = 12
# The probe's few rows cannot resolve the 1% that the whole posterior is held to.
_PROBE_MISSED_FRACTION = 0.25


@dataclass(frozen=True)
class Task:
    """The samples, the stored values that they must reproduce, and what to compute for them.

    Attributes
    ----------
    log_weights
        The logarithms of the samples' own weights, or None for equal weights.
    explain
        Gives the error's text for a proof that fails.
    go_on
        The sentence that tells the user how to go on without a proof. None if they have asked to.
    amplitude_prior
        The run's prior on A, if it had memory.
    mismatch
        Why the likelihood cannot be the run's, if that is known without comparing any value.
    """

    samples: pd.DataFrame
    log_weights: np.ndarray | None
    stored: StoredValues
    templates: Sequence[Template]
    explain: Callable[[Proof], str]
    go_on: str | None
    amplitude_prior: Any
    injection_lacks_ringdown: bool
    recorded_lal: str | None
    mismatch: str | None = None


def check_size(count: int) -> None:
    if count == 0:
        raise InputError("its posterior has no samples.")
    if count > MAX_SAMPLES:
        raise InputError(
            f"it has {count:,} samples, and the limit is {MAX_SAMPLES:,}. Use --max-samples."
        )


def parameter_names(generator: WaveformGenerator, detectors: Sequence[Detector]) -> list[str]:
    """The columns that the waveform and the calibration need."""
    calibrations = [d.calibration for d in detectors if d.calibration is not None]
    # Arguments override parameters in bilby's generator.
    source = set(generator.source_parameter_keys) - set(generator.waveform_arguments)
    source.discard(AMPLITUDE)
    return [*source, *(name for calibration in calibrations for name in calibration.columns)]


class PlainLikelihood:
    """A run's likelihood in ra, dec and geocent_time, on the full grid, with nothing marginalised.

    Making one compares a few samples with their stored values, and keeps the result as ``probe``.
    Their waveforms are cached in ``waveforms``, for other likelihoods with the same generator.
    """

    def __init__(
        self,
        generator: WaveformGenerator,
        detectors: Sequence[Detector],
        task: Task,
        waveforms: dict[int, Polarizations],
    ):
        self.generator = generator = copy.copy(generator)
        generator.parameter_conversion = (
            bilby.gw.conversion.convert_to_lal_binary_black_hole_parameters
        )
        generator.frequency_domain_source_model, generator.waveform_arguments = on_full_grid(
            generator.frequency_domain_source_model,
            generator.waveform_arguments,
            lowest=min(float(detector.frequencies[0]) for detector in detectors),
        )
        self.detectors, self.waveform = detectors, MemoryWaveform(generator)
        self._task, self._stored, templates = task, task.stored, task.templates
        self._ringdown = "in the model" if self.waveform.model.has_ringdown else "added"
        if self._ringdown == "added" and task.injection_lacks_ringdown:
            self._ringdown, templates = "not in the injection", without_ringdown(templates)
        self.evaluator = Evaluator(self.waveform, detectors, list(task.samples.columns), templates)
        self.samples, self.is_sparse = task.samples.to_numpy(dtype=float), task.stored.is_sparse
        self._drift = known_drift(self.waveform.model.settings, task.recorded_lal)
        self._may_drift = self._drift is not None and self._drift.is_small
        self.usable = np.flatnonzero(np.isfinite(self.samples).all(axis=1))
        spread = np.linspace(0, len(self.samples) - 1, _PROBE_ROWS).astype(int)
        self._probe_rows = np.intersect1d(spread, self.usable if self._stored else []).astype(int)
        self.probe, self._probe_products = self._probe(waveforms)

    def parameters(self, row: int) -> dict[str, float]:
        return dict(zip(self.evaluator.names, self.samples[row].tolist(), strict=True))

    @property
    def weighted_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows chosen for the time slides, with weights that make them represent all rows."""
        return choose_rows(self._task.samples, self._task.log_weights)

    @cached_property
    def sliding_evaluator(self) -> Evaluator:
        """The evaluator for all samples. It also makes the time slides, if the segment has room."""
        rows, weights = self.weighted_rows
        for row in rows[:_PROBE_ROWS]:
            try:
                signal = self.waveform.signal(self.parameters(row))
            except WaveformFailure:
                continue
            times = self._task.samples["geocent_time"].to_numpy()[rows]
            if len(lags := choose_lags(self.detectors, times, signal)) < FEWEST_LAGS:
                break
            names = [template.name for template in self.evaluator.templates]
            gain = self.gain(self.probe.window)
            slider = Slider(self.detectors, names, gain, rows, weights, lags)
            return replace(self.evaluator, slider=slider)
        return self.evaluator

    def gain(self, window: Window) -> np.ndarray:
        """The factor on each detector's signal that corrects for the run's window convention.

        A run that divided the strain by sqrt(b) fitted signals that were too loud by as much.
        """
        factors = np.array([detector.window_factor for detector in self.detectors])
        return np.sqrt(factors) if window is Window.ON_STRAIN else np.ones_like(factors)

    def _probe(self, waveforms: dict[int, Polarizations]) -> tuple[Proof, np.ndarray]:
        rows = self._probe_rows
        products = np.full((len(rows), len(self.detectors), 3), np.nan)
        for index, row in enumerate(rows):
            parameters = self.parameters(row)
            try:
                if row not in waveforms:
                    waveforms[row] = self.evaluator.sampled_waveform(parameters)
            except WaveformFailure:
                continue
            products[index] = [each.products(parameters, waveforms[row]) for each in self.detectors]
        return self._stored.prove(products, self.detectors, rows, self._may_drift), products

    def require_probe(self) -> None:
        """Raise InputError, before all samples are computed, if the first few fail the proof."""
        if self._task.mismatch is not None and self._task.go_on is not None:
            raise InputError(f"{self._task.mismatch} {self._task.go_on}")
        if not self.probe.counts()[0]:
            return
        # A large change in LAL is let through only where it has left these samples alone.
        is_suspect = self._drift is not None and not (self._may_drift or self.probe.is_exact)
        if self._drift is not None and is_suspect and self._task.go_on is not None:
            raise InputError(f"its model has changed. {self._drift.advice} {self._task.go_on}")
        missing = self._without_signal(self._probe_products, self._probe_rows)
        self._require(self.probe, missing, _PROBE_MISSED_FRACTION)

    def _without_signal(self, products: np.ndarray, rows: Any = slice(None)) -> list[str]:
        own = self._task.log_weights
        return detectors_without_signal(
            products, self.detectors, None if own is None else own[rows]
        )

    def _require(self, proof: Proof, missing: list[str], missed_fraction: float) -> None:
        if proof.holds(missed_fraction):
            return
        task = self._task
        cause = f"{task.explain(proof)}{self._other_lal()}"
        if len(missing) == len(self.detectors):
            raise InputError(
                f"{cause} No option overrides this, since {no_signal_message(missing)}"
            )
        if task.go_on is not None:
            raise InputError(f"{cause} {task.go_on}")

    def _other_lal(self) -> str:
        recorded, installed = self._task.recorded_lal, lalsimulation.__version__
        if self._drift is not None:
            return f" {self._drift.advice}"
        if recorded in (None, installed):
            return ""
        return f" Or the model has changed from the run's lalsimulation {recorded} to {installed}."

    def finish(self, results: Results) -> tuple[dict[str, np.ndarray], Method]:
        """Prove all samples, and return each template's columns and how they were made."""
        of_waveform, of_templates, start_errors = self.evaluator.split(results.products)
        proof = self._stored.prove(of_waveform, self.detectors, may_drift=self._may_drift)
        missing = self._without_signal(of_waveform)
        if self._stored:
            self._require(proof, missing, MAX_MISSED_FRACTION)
        first = self.waveform.converted(self.parameters(int(np.argmax(~np.isnan(start_errors)))))
        method: Method = {
            "waveform": self.waveform.model.record(first, np.nanmax(start_errors)),
            "proof": proof.record(),
            "settings": self._settings(),
            "ringdown": self._ringdown,
        }
        if self._task.mismatch is not None:
            method["proof"]["proven"] = False
        if missing:
            method["proof"]["signal_missing"] = missing
        if self._drift is not None and not (
            proof.comparisons and (proof.ordinary or proof).is_exact
        ):
            names = self.evaluator.names
            mass = sum(np.nanmedian(self.samples[:, names.index(m)]) for m in ("mass_1", "mass_2"))
            snr = np.sqrt(np.nanmedian(of_waveform[..., 0].sum(axis=1)))
            method["proof"]["lal_drift"] = self._drift.record(mass, snr)
        if self._task.amplitude_prior is not None:
            method["amplitude_prior"] = describe_prior(self._task.amplitude_prior)
        columns = self._columns(of_templates, proof.window)
        self._add_slides(method, results.slides, columns, self.gain(proof.window))
        return columns, method

    def _add_slides(
        self, method: Method, values: np.ndarray, columns: dict[str, np.ndarray], gain: np.ndarray
    ) -> None:
        if (slider := self.sliding_evaluator.slider) is None:
            method["slides"], method["no_slides"] = {}, no_room_reason(self.detectors)
            return
        if not np.array_equal(gain, slider.gain):
            # The probe's few rows did not show the run's window convention.
            again = replace(self.evaluator, slider=replace(slider, gain=gain))
            values = evaluate(again, self.samples).slides
        pooled = slider.pooled(values, columns)
        method["slides"] = {name: slides_record(slides) for name, slides in pooled.items()}

    def _columns(self, of_templates: list[Overlaps], window: Window) -> dict[str, np.ndarray]:
        factors = np.array([detector.window_factor for detector in self.detectors])
        ones = np.ones_like(factors)
        log_integral: Any = 0.0
        if (prior := self._task.amplitude_prior) is not None:
            # The first template is the paper's, which is the memory that the run had.
            psd_scale = factors if window is Window.ON_PSD else ones
            as_sampled = Overlaps(*(overlap / psd_scale for overlap in of_templates[0]))
            log_integral = log_amplitude_integral(prior, *amplitude_parabola(as_sampled, ones)[:2])
        gain = self.gain(window)
        columns: dict[str, np.ndarray] = {}
        for template, overlaps in zip(self.evaluator.templates, of_templates, strict=True):
            score, precision, constant = amplitude_parabola(overlaps, gain)
            values = amplitude_columns(score, precision, constant - log_integral).values()
            columns.update(zip(template_columns(template.name), values, strict=True))
        return columns

    def _settings(self) -> SettingsRecord:
        return {
            "duration": self.generator.duration,
            "sampling_frequency": self.generator.sampling_frequency,
            "waveform_arguments": {
                key: value
                for key, value in self.generator.waveform_arguments.items()
                if key == "mode_array" or not isinstance(value, np.ndarray | list)
            },
            "detectors": {
                detector.name: {
                    "start_time": detector.start_time,
                    "minimum_frequency": detector.frequencies[0],
                    "maximum_frequency": detector.frequencies[-1],
                    "window_factor": detector.window_factor,
                    "calibration": getattr(detector.calibration, "description", None),
                }
                for detector in self.detectors
            },
        }

    def key(self) -> str:
        """Hash all that the results depend on, so that a changed run never resumes old ones."""
        templates = self.evaluator.templates
        names = self.evaluator.names, [template.name for template in templates], self._ringdown
        digest = hashlib.sha256(repr((package_versions(), names)).encode())
        digest.update(repr(self._settings()["waveform_arguments"]).encode())
        digest.update(np.ascontiguousarray(self.samples).data)
        if not all(_is_ours(template) for template in templates):
            # A user's function can change and keep its name.
            few = self.samples[self.usable[:3]]
            digest.update(self.evaluator(Block(few, np.zeros(len(few), bool))).products.tobytes())
        for detector in self.detectors:
            arrays = [detector.whitened_data, detector.whitening / detector.whitening.max()]
            if detector.calibration is not None:
                arrays += [detector.calibration.factor(self.parameters(r)) for r in self.usable[:1]]
            digest.update(
                f"{detector.name} {detector.start_time} {detector.whitening.max():.6e}".encode()
            )
            for array in arrays:
                # Single precision hides the rounding in which a cluster's machines differ.
                digest.update(array.astype(np.complex64).tobytes())
        return digest.hexdigest()[:24]

    def slides_key(self) -> str:
        """Hash what a row's time slides depend on, beyond what ``key`` covers."""
        slider = self.sliding_evaluator.slider
        parts = [slider.lags, slider.gain.astype(np.float32)] if slider else []
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:8]


def _is_ours(template: Template) -> bool:
    functions = filter(None, (template.shape, template.known))
    return all(
        getattr(each, "__module__", "").startswith("bilby_memory_hier.") for each in functions
    )
