"""Time slides: each chosen sample's memory against its own residual, at other times.

They are computed in the same pass as the columns, so they cost no second waveform.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import fft

from ...core.background import Slides
from ...core.columns import COMPLETED, PAPER, template_columns
from ...core.importance import effective_count
from ...core.terms import memory_terms
from ...files.rows import mix_bits, row_hashes
from ...waveform.emission import Signal, mode_power
from .detector import Detector, Projection

# Where signs are mixed, 100 samples can double the statistic's variance. These add a twentieth.
MOST_SAMPLES = 2048
# The whitened memory has about 100 independent values a second.
_LAGS_A_SECOND = 256
_MOST_LAGS, FEWEST_LAGS = 1024, 64
# The whitened memory is over within the longest of: these seconds, these cycles of its lowest
# frequency, and these total masses.
_PULSE_SECONDS, _PULSE_CYCLES, _PULSE_MASSES = 0.1, 2, 100
# Its lowest frequency has this share of a step's squared SNR below it.
_LOWEST_SHARE = 0.02
# Of the samples' times, this share at either end may come nearer to a taper.
_STRAY_TIMES = 0.01


def choose_rows(
    samples: pd.DataFrame, log_weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Choose the rows to slide, and the weights that make them represent all of the rows.

    This is priority sampling (Duffield, Lund & Thorup 2007), with a hash of each row as its random
    number. So the choice does not depend on the order of the rows. A repeated row is slid once.
    """
    weights = np.isfinite(samples.to_numpy()).all(axis=1) * np.exp(
        0.0 if log_weights is None else log_weights - log_weights.max()
    )
    hashes, first, which = np.unique(row_hashes(samples), return_index=True, return_inverse=True)
    weights = np.bincount(which, weights)
    priority = weights / ((mix_bits(hashes) >> np.uint64(11)) + 1.0) * 2.0**53
    ranked = np.argsort(-priority, kind="stable")[: np.count_nonzero(weights)]
    threshold = priority[ranked[MOST_SAMPLES]] if len(ranked) > MOST_SAMPLES else 0.0
    chosen = ranked[:MOST_SAMPLES]
    return first[chosen], np.maximum(weights[chosen], threshold)


def _lags_a_segment(detectors: Sequence[Detector]) -> int:
    return math.ceil(_LAGS_A_SECOND * detectors[0].duration)


def choose_lags(detectors: Sequence[Detector], times: np.ndarray, signal: Signal) -> np.ndarray:
    """Choose the smallest lags that keep the memory clear of the merger and the window's tapers.

    They are counted in steps of about 1/256 s. ``times`` are the samples' ``geocent_time``, and
    ``signal`` is one sample's.
    """
    duration = detectors[0].duration
    pulse = max(
        _PULSE_SECONDS,
        _PULSE_CYCLES / min(map(_lowest_frequency, detectors)),
        _PULSE_MASSES * signal.binary.mass_seconds,
    )
    # Some models do not merge at t = 0.
    stretch = signal.emission.stretches[0]
    peak = stretch.start + stretch.step * int(np.argmax(mode_power(stretch.news)))
    first, last = np.quantile(times, [_STRAY_TIMES, 1 - _STRAY_TIMES]) + peak
    earliest = max(each.start_time + each.roll_off for each in detectors) + pulse - first
    latest = min(each.start_time + duration - each.roll_off for each in detectors) - pulse - last
    step = duration / _lags_a_segment(detectors)
    lags = np.arange(math.ceil(earliest / step), math.floor(latest / step) + 1)
    # The segment is periodic, so a merger that is timed outside it comes round again.
    distance = np.abs((lags * step + duration / 2) % duration - duration / 2)
    nearest = np.argsort(distance, kind="stable")
    return np.sort(lags[nearest[distance[nearest] >= pulse][:_MOST_LAGS]])


def _lowest_frequency(detector: Detector) -> float:
    """The frequency below which a step, such as the memory, has next to no SNR."""
    positive = detector.frequencies > 0
    frequencies = detector.frequencies[positive]
    below = np.cumsum((detector.whitening[positive] / frequencies) ** 2)
    return float(frequencies[np.searchsorted(below, _LOWEST_SHARE * below[-1])])


def no_room_reason(detectors: Sequence[Detector]) -> str:
    return (
        f"its {detectors[0].duration:g} s segment has no room for time slides, between the merger "
        f"and tapers of {max(each.roll_off for each in detectors):.2g} s"
    )


@dataclass(frozen=True)
class Slider:
    """Computes the time slides of the chosen ``rows``, and averages them with their ``weights``.

    ``gain`` multiplies the signal in each detector. ``templates`` are names, of which the first two
    are paper and completed. Those two differ only at the merger, so they share their slides.
    """

    detectors: Sequence[Detector]
    templates: Sequence[str]
    gain: np.ndarray
    rows: np.ndarray
    weights: np.ndarray
    lags: np.ndarray

    @property
    def width(self) -> int:
        return (len(self.templates) - 1) * (len(self.lags) + 1)

    def __call__(self, projections: Sequence[Projection]) -> np.ndarray:
        """Slide one sample, for each template but the paper's.

        Each template gives the number of lags in one independent trial, and then the score at
        each lag.
        """
        return np.concatenate([self._one(projections, i) for i in range(1, len(self.templates))])

    def _one(self, projections: Sequence[Projection], template: int) -> np.ndarray:
        count = _lags_a_segment(self.detectors)
        top = max(round(each.frequencies[-1] * each.duration) for each in self.detectors)
        size = count * (top // count + 1)
        cross, power = np.zeros(size, dtype=complex), np.zeros(size)
        for detector, seen, gain in zip(self.detectors, projections, self.gain, strict=True):
            shape, known = seen.terms[template]
            signal = seen.waveform if known is None else seen.waveform + known
            scaled = gain * shape.conj()
            cross[detector.band] += scaled * (detector.whitened_data - gain * signal)
            power[detector.band] += scaled.real**2 + scaled.imag**2
        # Bins that are ``count`` apart turn alike at these lags, so a short transform is exact.
        cross, power = (each.reshape(-1, count).sum(axis=0) for each in (cross, power))
        if not (precision := power.sum()):
            return np.append(1.0, np.zeros(len(self.lags)))
        power /= precision
        # A loud memory would ring on into the nearest lags, so the best fit of it is taken out.
        scores = fft.ifft(cross - cross.real.sum() * power, norm="forward").real[self.lags % count]
        # The sum over lags of the squared autocorrelation, by Parseval's theorem.
        lags_a_trial = count * (power @ power + power @ np.roll(power[::-1], 1)) / 2
        return np.append(lags_a_trial, scores)

    def pooled(self, values: np.ndarray, columns: Mapping[str, np.ndarray]) -> dict[str, Slides]:
        """Average the slid samples' ``values`` into each template's slides for the whole event."""
        of_rows = values.reshape(len(self.rows), -1, len(self.lags) + 1)
        good = ~np.isnan(values[:, 0])
        rows, weights = self.rows[good], self.weights[good]
        step, found = self.detectors[0].duration / _lags_a_segment(self.detectors), {}
        for name in self.templates:
            own = of_rows[good, self.templates.index(COMPLETED if name == PAPER else name) - 1]
            lags_a_trial, scores = own[:, 0], own[:, 1:]
            terms = memory_terms({key: columns[key][rows] for key in template_columns(name)}, name)
            # The statistic is taken at A = 0, which the excess in log w moves the samples to.
            shares = weights * np.exp(terms.log_excess - terms.log_excess.max())
            shares /= shares.sum()
            zero_lag, power = shares @ terms.score, weights * terms.precision
            variances = np.einsum("s,sl,sl->l", weights, scores, scores) / power.sum()
            found[name] = Slides(
                step,
                self.lags,
                shares @ scores,
                float(zero_lag),
                samples=len(rows),
                effective_samples=effective_count(shares),
                sample_spread=math.sqrt(shares @ (terms.score - zero_lag) ** 2),
                variance=float(variances.mean()),
                trials=float(len(self.lags) * power.sum() / (power @ lags_a_trial)),
                loudest=math.sqrt(variances.max()),
                loudest_time=float(step * self.lags[variances.argmax()]),
            )
        return found
