"""The one path from a likelihood to its columns: probe a few samples, evaluate all, prove all.

The likelihood may have been rebuilt from a file, or given by the user.
"""

import copy
import hashlib
from collections.abc import Callable, Sequence

import bilby
import numpy as np
import pandas as pd
from bilby.gw import WaveformGenerator

from ...core.amplitude import amplitude_columns, amplitude_parabola
from ...core.columns import template_columns
from ...core.errors import InputError, WaveformFailure
from ...files.results.record import Record, SettingsRecord
from ...waveform.memory import MemoryWaveform
from ...waveform.settings import Polarizations
from ...waveform.sparse import on_full_grid
from ...waveform.templates import BUILT_IN, Template
from .detector import Detector
from .evaluate import Evaluator
from .proof import MAX_MISSED_FRACTION, Comparison, Proof, StoredValues, Window
from .record import make_record, package_versions
from .samples import Posterior

MAX_SAMPLES = 5_000_000
_PROBE_ROWS = 12
# The probe's few rows cannot resolve the 1% that the whole posterior is held to.
_PROBE_MISSED_FRACTION = 0.25

# The error's text for a proof that fails, from the comparisons that miss. None to go on anyway.
Explanation = Callable[[list[Comparison]], str] | None


def check_posterior(posterior: Posterior, count: int) -> None:
    if any(values.any() for values in posterior.numbers(["memory_amplitude"]).values()):
        raise InputError("it was sampled with memory. Reweighting needs memory_amplitude = 0.")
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
    source.discard("memory_amplitude")
    return [*source, *(name for calibration in calibrations for name in calibration.columns)]


class PlainLikelihood:
    """Sky frame, geocentre time, the full frequency grid, and nothing marginalised.

    Making one compares a few samples with their ``stored`` values, and keeps that as ``probe``.
    ``waveforms`` holds those samples' waveforms, for another likelihood with the same generator.
    """

    def __init__(
        self,
        generator: WaveformGenerator,
        detectors: Sequence[Detector],
        samples: pd.DataFrame,
        stored: StoredValues,
        templates: Sequence[Template],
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
        self.evaluator = Evaluator(self.waveform, detectors, list(samples.columns), templates)
        self.samples, self._stored = samples.to_numpy(dtype=float), stored
        self.usable = np.flatnonzero(np.isfinite(self.samples).all(axis=1))
        self.probe = self._probe(waveforms)

    def parameters(self, row: int) -> dict[str, float]:
        return dict(zip(self.evaluator.names, self.samples[row].tolist(), strict=True))

    def _probe(self, waveforms: dict[int, Polarizations]) -> Proof:
        spread = np.linspace(0, len(self.samples) - 1, _PROBE_ROWS).astype(int)
        rows = np.intersect1d(spread, self.usable if self._stored else []).astype(int)
        products = np.full((len(rows), len(self.detectors), 3), np.nan)
        for index, row in enumerate(rows):
            parameters = self.parameters(row)
            try:
                if row not in waveforms:
                    waveforms[row] = self.waveform.polarizations(parameters)
            except WaveformFailure:
                continue
            products[index] = [each.products(parameters, waveforms[row]) for each in self.detectors]
        return self._stored.prove(products, self.detectors, rows)

    def require_probe(self, explain: Explanation) -> None:
        """Stop before the long run if the few samples already miss."""
        if explain and self.probe.counts()[0] and not self.probe.holds(_PROBE_MISSED_FRACTION):
            raise InputError(explain(self.probe.failures()))

    def finish(
        self, results: np.ndarray, explain: Explanation
    ) -> tuple[dict[str, np.ndarray], Record]:
        """Each template's columns, and their record, from the evaluator's ``results``."""
        of_waveform, of_templates, start_errors = self.evaluator.split(results)
        proof = self._stored.prove(of_waveform, self.detectors)
        if explain and self._stored and not proof.holds(MAX_MISSED_FRACTION):
            raise InputError(explain(proof.failures()))
        # A run that inflated the strain by 1 / sqrt(b) fitted signals too loud by as much.
        inflated = proof.window is Window.ON_STRAIN
        gain = np.sqrt([d.window_factor if inflated else 1 for d in self.detectors])
        columns: dict[str, np.ndarray] = {}
        for template, overlaps in zip(self.evaluator.templates, of_templates, strict=True):
            values = amplitude_columns(*amplitude_parabola(overlaps, gain)).values()
            columns.update(zip(template_columns(template.name), values, strict=True))
        first = self.waveform.converted(self.parameters(int(np.argmax(~np.isnan(start_errors)))))
        waveform = self.waveform.model.record(first, np.nanmax(start_errors))
        return columns, make_record(columns, waveform, proof.record(), self._settings())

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
        """A digest of all that the results depend on, so that stale ones are never resumed."""
        templates = self.evaluator.templates
        names = self.evaluator.names, [template.name for template in templates]
        digest = hashlib.sha256(repr((package_versions(), names)).encode())
        digest.update(repr(self._settings()["waveform_arguments"]).encode())
        digest.update(np.ascontiguousarray(self.samples).data)
        if any(template.name not in BUILT_IN for template in templates):
            # A user's function can change and keep its name.
            digest.update(self.evaluator(self.samples[self.usable[:3]]).tobytes())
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
