"""The inner products of every sample, in this process or in a pool."""

import pickle
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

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
from .detector import Detector, Projection
from .sampled_amplitude import AMPLITUDE
from .slides import Slider

_CHUNK_ROWS = 8
_TASKS_FOR_ANY_POOL = 1024

_worker = threading.local()


class Block(NamedTuple):
    """Rows of parameters, and whether each is to be slid in time."""

    samples: np.ndarray
    is_slid: np.ndarray


class Results(NamedTuple):
    """The evaluator's output: a row of inner ``products`` for each sample.

    ``slides`` has a row of the slider's values for each sample that is slid.
    """

    products: np.ndarray
    slides: np.ndarray


class Logs(NamedTuple):
    """The files to which finished rows are appended, so that an interrupted run can resume."""

    products: RowLog
    slides: RowLog


@dataclass(frozen=True)
class Evaluator:
    """Computes, for each sample, the inner products in each detector and the start error.

    The start error is the memory's estimated error where the model cannot start low enough.
    """

    waveform: MemoryWaveform
    detectors: Sequence[Detector]
    names: Sequence[str]
    templates: Sequence[Template]
    slider: Slider | None = None

    @property
    def width(self) -> int:
        return (3 + len(Overlaps._fields) * len(self.templates)) * len(self.detectors) + 1

    @property
    def slides_width(self) -> int:
        return self.slider.width if self.slider else 0

    def split(self, results: np.ndarray) -> tuple[np.ndarray, list[Overlaps], np.ndarray]:
        """The waveform's products, each template's, and the start errors.

        The first are shaped (sample, detector, product), and an overlap (sample, detector).
        """
        products = results[:, :-1].reshape(len(results), len(self.detectors), -1)
        of_templates = np.split(np.moveaxis(products[..., 3:], -1, 0), len(self.templates))
        return products[..., :3], [Overlaps(*each) for each in of_templates], results[:, -1]

    def __call__(self, block: Block) -> Results:
        samples, is_slid = block
        products = np.full((len(samples), self.width), np.nan)
        slides = np.full((is_slid.sum(), self.slides_width), np.nan)
        for index in np.flatnonzero(np.isfinite(samples).all(axis=1)):
            try:
                row, projections = self._one(samples[index])
            except WaveformFailure:
                continue
            if not np.isfinite(row).all():
                continue
            products[index] = row
            if self.slider and is_slid[index]:
                slides[is_slid[:index].sum()] = self.slider(projections)
        return Results(products, slides)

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

    def _one(self, sample: np.ndarray) -> tuple[list[float], list[Projection]]:
        parameters = dict(zip(self.names, sample.tolist(), strict=True))
        signal = self.waveform.signal(parameters)
        terms = [template.terms(signal) for template in self.templates]
        seen = [each.project(parameters, signal.oscillatory, terms) for each in self.detectors]
        products = list(map(Detector.overlaps, self.detectors, seen))
        if AMPLITUDE in parameters:
            # The stored SNRs include the sample's memory, and the templates' residual does not.
            sampled = _with_memory(signal, parameters[AMPLITUDE])
            for row, detector in zip(products, self.detectors, strict=True):
                row[:3] = detector.products(parameters, sampled)
        return [*(value for row in products for value in row), signal.start_error], seen


def _with_memory(signal: Signal, amplitude: float) -> Polarizations:
    return {key: wave + amplitude * signal.memory[key] for key, wave in signal.oscillatory.items()}


def evaluate(
    evaluator: Evaluator,
    samples: np.ndarray,
    *,
    npool: int = 1,
    pool: Any = None,
    title: str | None = None,
    logs: Logs | None = None,
    share: slice = slice(None),
) -> Results:
    """The evaluator's results, NaN for a failed sample. With a ``title``, progress is shown.

    Rows already in the ``logs`` are not computed again, nor are those outside ``share``.
    """
    slid = evaluator.slider.rows if evaluator.slider else np.empty(0, dtype=int)
    # Each row's place among the slid ones.
    place = np.full(len(samples), -1, dtype=np.int32)
    place[slid] = np.arange(len(slid))
    results = Results(
        np.full((len(samples), evaluator.width), np.nan),
        np.full((len(slid), evaluator.slides_width), np.nan),
    )
    wanted = np.arange(len(samples))[share]
    known = np.empty(0, dtype=int) if logs is None else _resume(logs, results, place)
    todo = np.setdiff1d(wanted, known)
    failed = np.unique(known[np.isnan(results.products[known, 0])]).tolist()
    size = _CHUNK_ROWS if pool is None else max(_CHUNK_ROWS, len(todo) // _TASKS_FOR_ANY_POOL)
    # The first row is a chunk of its own, computed here: workers then start with warm caches.
    chunks = np.split(todo, range(1, len(todo), size)) if len(todo) else []
    blocks = (Block(samples[rows], place[rows] >= 0) for rows in chunks)
    with (
        threadpool_limits(1),
        closing(_map(evaluator, blocks, len(chunks), npool, pool)) as computed,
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
        for rows, (products, slides) in zip(chunks, computed, strict=True):
            slid_rows = rows[place[rows] >= 0]
            results.products[rows], results.slides[place[slid_rows]] = products, slides
            if logs is not None:
                if len(slid_rows):
                    logs.slides.append(slid_rows, slides)
                logs.products.append(rows, products)
            bar.update(len(rows))
            failed += rows[np.isnan(products[:, 0])].tolist()
            if len(failed) > MAX_FAILED_FRACTION * len(samples):
                break
    if len(failed) > MAX_FAILED_FRACTION * len(samples):
        if logs is not None:
            logs.products.discard()
        raise InputError(
            f"the waveform failed for at least {len(failed)} of {len(samples)} samples, more than "
            f"{MAX_FAILED_FRACTION:.0%}. At sample {failed[0]}: "
            f"{evaluator.why_failed(samples[failed[0]])}."
        )
    return results


def _resume(logs: Logs, results: Results, place: np.ndarray) -> np.ndarray:
    """Copy the logged rows into ``results``, and return the numbers of those that are complete."""
    known, products = logs.products.read()
    results.products[known] = products
    slid, slides = logs.slides.read()
    is_wanted = place[slid] >= 0
    results.slides[place[slid[is_wanted]]] = slides[is_wanted]
    return known[(place[known] < 0) | np.isin(known, slid)]


def _map(evaluator: Evaluator, blocks: Iterator[Block], count: int, npool: int, pool: Any) -> Any:
    if count < 3 or (pool is None and npool == 1):
        yield from map(evaluator, blocks)
        return
    yield evaluator(next(blocks))
    if pool is None:
        with process_pool(evaluator, min(npool, count - 1)) as in_processes:
            yield from in_processes(blocks)
    else:
        pickled = pickle.dumps(evaluator)
        yield from pool.map(_evaluate_pickled, [(pickled, block) for block in blocks])


def _evaluate_pickled(task: tuple[bytes, Block]) -> Results:
    """Evaluate a block in a user's pool. Each worker unpickles its own evaluator, once."""
    pickled, block = task
    if getattr(_worker, "pickled", None) != pickled:
        _worker.evaluator, _worker.pickled = pickle.loads(pickled), pickled
    return _worker.evaluator(block)
