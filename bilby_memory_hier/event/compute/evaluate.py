"""The inner products of every sample, in this process or in a pool."""

import pickle
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ...core.amplitude import MAX_FAILED_FRACTION, Overlaps
from ...core.errors import InputError, WaveformFailure
from ...core.processes import process_pool
from ...files.progress import RowLog
from ...waveform.emission import Signal
from ...waveform.memory import MemoryWaveform
from ...waveform.settings import Polarizations
from ...waveform.templates import Template
from .detector import Detector
from .sampled_amplitude import AMPLITUDE

_CHUNK_ROWS = 8
_TASKS_FOR_ANY_POOL = 1024

_worker = threading.local()


@dataclass(frozen=True)
class Evaluator:
    """Maps rows of parameters to rows of each detector's products, then the start error."""

    waveform: MemoryWaveform
    detectors: Sequence[Detector]
    names: Sequence[str]
    templates: Sequence[Template]

    @property
    def width(self) -> int:
        return (3 + len(Overlaps._fields) * len(self.templates)) * len(self.detectors) + 1

    def split(self, results: np.ndarray) -> tuple[np.ndarray, list[Overlaps], np.ndarray]:
        """The waveform's products, each template's, and the start errors.

        The first are shaped (sample, detector, product), and an overlap (sample, detector).
        """
        products = results[:, :-1].reshape(len(results), len(self.detectors), -1)
        of_templates = np.split(np.moveaxis(products[..., 3:], -1, 0), len(self.templates))
        return products[..., :3], [Overlaps(*each) for each in of_templates], results[:, -1]

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        results = np.full((len(samples), self.width), np.nan)
        for index in np.flatnonzero(np.isfinite(samples).all(axis=1)):
            try:
                results[index] = self._one(samples[index])
            except WaveformFailure:
                continue
        results[~np.isfinite(results).all(axis=1)] = np.nan
        return results

    def why_failed(self, sample: np.ndarray) -> str:
        if not np.isfinite(sample).all():
            return f"its {self.names[int(np.argmin(np.isfinite(sample)))]} is not a number"
        try:
            self._one(sample)
        except WaveformFailure as failure:
            return str(failure).rstrip(".")
        return "its waveform is not finite"

    def sampled_waveform(self, parameters: Mapping[str, float]) -> Polarizations:
        """The waveform that the run's likelihood had, with its memory if it had any."""
        if AMPLITUDE not in parameters:
            return self.waveform.polarizations(parameters)
        return _with_memory(self.waveform.signal(parameters), parameters[AMPLITUDE])

    def _one(self, sample: np.ndarray) -> list[float]:
        parameters = dict(zip(self.names, sample.tolist(), strict=True))
        signal = self.waveform.signal(parameters)
        terms = [template.terms(signal) for template in self.templates]
        products = [d.products(parameters, signal.oscillatory, terms) for d in self.detectors]
        if AMPLITUDE in parameters:
            # The stored SNRs include the sample's memory, and the templates' residual does not.
            sampled = _with_memory(signal, parameters[AMPLITUDE])
            for row, detector in zip(products, self.detectors, strict=True):
                row[:3] = detector.products(parameters, sampled)
        return [*(value for row in products for value in row), signal.start_error]


def _with_memory(signal: Signal, amplitude: float) -> Polarizations:
    return {key: wave + amplitude * signal.memory[key] for key, wave in signal.oscillatory.items()}


def evaluate(
    evaluator: Evaluator,
    samples: np.ndarray,
    *,
    npool: int = 1,
    pool: Any = None,
    title: str | None = None,
    log: RowLog | None = None,
    share: slice = slice(None),
) -> np.ndarray:
    """The evaluator's results, NaN for a failed sample. With a ``title``, progress is shown.

    Rows already in the ``log`` are not computed again, nor are those outside ``share``.
    """
    results = np.full((len(samples), evaluator.width), np.nan)
    wanted = np.arange(len(samples))[share]
    known = np.empty(0, dtype=int)
    if log is not None:
        known, values = log.read()
        results[known] = values
    todo = np.setdiff1d(wanted, known)
    failed = np.unique(known[np.isnan(results[known, 0])]).tolist()
    size = _CHUNK_ROWS if pool is None else max(_CHUNK_ROWS, len(todo) // _TASKS_FOR_ANY_POOL)
    # The first row is a chunk of its own, computed here: workers then start with warm caches.
    chunks = np.split(todo, range(1, len(todo), size)) if len(todo) else []
    with (
        threadpool_limits(1),
        closing(_map(evaluator, samples, chunks, npool, pool)) as computed,
        tqdm(
            desc=title,
            total=len(wanted),
            initial=len(wanted) - len(todo),
            unit="sample",
            disable=title is None,
            mininterval=0.2 if sys.stderr.isatty() else 30,
            maxinterval=60,
        ) as bar,
    ):
        for rows, values in zip(chunks, computed, strict=True):
            results[rows] = values
            if log is not None:
                log.append(rows, values)
            bar.update(len(rows))
            failed += rows[np.isnan(values[:, 0])].tolist()
            if len(failed) > MAX_FAILED_FRACTION * len(samples):
                break
    if len(failed) > MAX_FAILED_FRACTION * len(samples):
        if log is not None:
            log.discard()
        raise InputError(
            f"the waveform failed for at least {len(failed)} of {len(samples)} samples, more than "
            f"{MAX_FAILED_FRACTION:.0%}. At sample {failed[0]}: "
            f"{evaluator.why_failed(samples[failed[0]])}."
        )
    return results


def _map(
    evaluator: Evaluator, samples: np.ndarray, chunks: list[np.ndarray], npool: int, pool: Any
) -> Any:
    blocks = (samples[rows] for rows in chunks)
    if len(chunks) < 3 or (pool is None and npool == 1):
        yield from map(evaluator, blocks)
        return
    yield evaluator(next(blocks))
    if pool is None:
        with process_pool(evaluator, min(npool, len(chunks) - 1)) as in_processes:
            yield from in_processes(blocks)
    else:
        pickled = pickle.dumps(evaluator)
        yield from pool.map(_evaluate_pickled, [(pickled, block) for block in blocks])


def _evaluate_pickled(task: tuple[bytes, np.ndarray]) -> np.ndarray:
    """Each worker, process or thread, unpickles a copy of its own, once."""
    pickled, samples = task
    if getattr(_worker, "pickled", None) != pickled:
        _worker.evaluator, _worker.pickled = pickle.loads(pickled), pickled
    return _worker.evaluator(samples)
