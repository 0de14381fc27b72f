"""A likelihood ready for its samples, whether it was rebuilt from a file or given."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from bilby.gw import WaveformGenerator

from ...core.amplitude import amplitude_columns
from ...core.errors import InputError, WaveformFailure
from ...waveform.memory import MemoryWaveform
from ...waveform.settings import Polarizations
from ..rebuild.generator import over_whole_band
from .detector import PRODUCT_COUNT, Detector
from .evaluate import Evaluator, split_results
from .proof import Proof, StoredValues, score_and_precision_of
from .record import make_record, package_versions
from .samples import Posterior

MAX_SAMPLES = 5_000_000
_PROBE_ROWS = 12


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
    """Sky frame, geocentre time, the full frequency grid, and nothing marginalised."""

    def __init__(
        self, generator: WaveformGenerator, detectors: Sequence[Detector], samples: pd.DataFrame
    ):
        self.generator = over_whole_band(generator, detectors)
        self.detectors = detectors
        self.waveform = MemoryWaveform(self.generator)
        self.evaluator = Evaluator(self.waveform, detectors, list(samples.columns))
        self.samples = samples.to_numpy(dtype=float)

    def parameters(self, row: int) -> dict[str, float]:
        return dict(zip(self.evaluator.names, self.samples[row].tolist(), strict=True))

    def probe(self, stored: StoredValues, waveforms: dict[int, Polarizations]) -> Proof:
        """The proof on a few rows. ``waveforms`` keeps their waveforms for another attempt."""
        rows = np.unique(np.linspace(0, len(self.samples) - 1, _PROBE_ROWS).astype(int))
        products = np.full((len(rows), len(self.detectors), PRODUCT_COUNT), np.nan)
        for index, row in enumerate(rows if stored else ()):
            if not np.isfinite(self.samples[row]).all():
                continue
            parameters = self.parameters(row)
            try:
                if row not in waveforms:
                    waveforms[row] = self.waveform.polarizations(parameters)
            except WaveformFailure:
                continue
            products[index] = [each.products(parameters, waveforms[row]) for each in self.detectors]
        return stored.prove(products, self.detectors, rows)

    def settings(self) -> dict[str, Any]:
        arguments = self.generator.waveform_arguments
        return {
            "duration": self.generator.duration,
            "sampling_frequency": self.generator.sampling_frequency,
            "waveform_arguments": {
                key: value
                for key, value in arguments.items()
                if key == "mode_array" or not isinstance(value, np.ndarray | list)
            },
            "detectors": {
                detector.name: {
                    "start_time": detector.start_time,
                    "minimum_frequency": detector.frequencies[0],
                    "maximum_frequency": detector.frequencies[-1],
                    "window_factor": detector.window_factor,
                    "calibration": detector.calibration and detector.calibration.description,
                }
                for detector in self.detectors
            },
        }

    def key(self) -> str:
        """A digest of all that the results depend on, so that stale ones are never resumed."""
        digest = hashlib.sha256(repr((package_versions(), self.evaluator.names)).encode())
        digest.update(repr(self.settings()["waveform_arguments"]).encode())
        digest.update(np.ascontiguousarray(self.samples).data)
        usable = np.flatnonzero(np.isfinite(self.samples).all(axis=1))[:1]
        for detector in self.detectors:
            arrays = [detector.whitened_data, detector.whitening / detector.whitening.max()]
            if detector.calibration is not None:
                arrays += [detector.calibration.factor(self.parameters(row)) for row in usable]
            digest.update(
                f"{detector.name} {detector.start_time} {detector.whitening.max():.6e}".encode()
            )
            for array in arrays:
                # Single precision hides the rounding in which a cluster's machines differ.
                digest.update(array.astype(np.complex64).tobytes())
        return digest.hexdigest()[:24]

    def finish(
        self, results: np.ndarray, proof: Proof, **parts: Any
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """The three columns and their record."""
        products, start_errors = split_results(results)
        columns = amplitude_columns(*score_and_precision_of(products, self.detectors, proof.window))
        waveform = self.waveform.record(self.parameters(int(np.argmax(~np.isnan(start_errors)))))
        record = make_record(
            columns,
            settings=self.settings(),
            waveform={**waveform, "start_error": np.nanmax(start_errors)},
            proof=proof.record(),
            **parts,
        )
        return columns, record
