"""Compare a likelihood with the SNRs, or the log likelihoods, that a run stored.

mu / sigma is the residual's projection on the unit memory. The matched-filter SNR is the
data's projection on the unit waveform, so an error in the strain moves the two about equally.
An error in proportion to the signal reaches mu / sigma only through the small overlap of
memory and waveform, and a fractional error in the optimal SNR is the same fraction of sigma.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from ...core.weights import weighted_quantile
from ...files.results.posterior import Posterior
from ...files.results.record import ProofRecord
from ...files.results.trust import MISSING_SNR
from .detector import Detector

OPTIMAL_TOLERANCE = 0.005
MATCHED_TOLERANCE = 0.03
MATCHED_TOLERANCE_PER_SNR = 0.003
# Relative binning, multibanding and ROQ store SNRs that are themselves approximate.
APPROXIMATE_ALLOWANCE = 5
MAX_MISSED_FRACTION = 0.01

# A small change in LAL's model turns each sample's waveform by a phase, which is the same in
# every detector. This limits it, in radians, for the median sample and for any. One step of
# 4 kHz strain turns a signal at 30 Hz by 0.046.
TYPICAL_DRIFT, LARGEST_DRIFT = 0.02, 0.1
# What is left is small, and scatters about zero, whereas wrong strain moves all samples alike.
# So the median sample must be within this share of the tolerance.
DRIFT_OFFSET = 0.5

COMMON_PHASE = "phase of the matched-filter SNR"
OPTIMAL, MATCHED, LOG_LIKELIHOOD = "optimal SNR", "matched-filter SNR", "log likelihood"


class Window(Enum):
    """What a run did with the window factor b, the mean square of its Tukey window."""

    NOT_APPLIED = "not applied"
    ON_PSD = "PSD multiplied by it, as in bilby up to 2.5"
    ON_STRAIN = "strain divided by its root, as in LALInference"


@dataclass(frozen=True)
class Comparison:
    """One quantity in one detector, as rebuilt and as stored, for each sample."""

    detector: str
    quantity: str
    rebuilt: np.ndarray
    stored: np.ndarray
    tolerance: np.ndarray
    # The limit on the median of the signed errors, in tolerances.
    offset_limit: float = np.inf

    @cached_property
    def excess(self) -> np.ndarray:
        """Each row's error divided by its tolerance, so that above 1 is a miss. NaN if unknown.

        If the rows share an offset beyond ``offset_limit``, they all miss.
        """
        with np.errstate(invalid="ignore", divide="ignore"):
            errors = (self.rebuilt - self.stored) / self.tolerance
        known = errors[np.isfinite(errors)]
        if self.offset_limit == np.inf or not len(known):
            return np.abs(errors)
        offset = np.hypot(np.median(known.real), np.median(known.imag)) / self.offset_limit
        return np.maximum(np.abs(errors), offset)

    @property
    def typical_excess(self) -> float:
        excess = self.excess[~np.isnan(self.excess)]
        return float(np.median(excess)) if len(excess) else 0.0


@dataclass(frozen=True)
class Proof:
    """All comparisons with the stored values, under one convention for the window factor."""

    window: Window
    comparisons: list[Comparison]
    # Where the comparisons allow for a change in LAL: the ordinary ones, which are enough too.
    ordinary: "Proof | None" = None

    @property
    def misfit(self) -> float:
        """A score by which to choose between guessed settings; lower is better.

        It is a mean of logarithms, so it favours settings that get any one detector exactly right.
        """
        logs = [np.log(c.typical_excess + 1e-3) for c in self.comparisons]
        return float(np.mean(logs)) if logs else 0.0

    @property
    def is_exact(self) -> bool:
        return all(c.typical_excess < 0.01 for c in self.comparisons)

    def counts(self) -> tuple[int, int]:
        """The numbers of rows compared, and of rows that miss."""
        if not self.comparisons:
            return 0, 0
        excess = np.array([c.excess for c in self.comparisons])
        return int((~np.isnan(excess)).any(axis=0).sum()), int((excess > 1).any(axis=0).sum())

    def holds(self, missed_fraction: float = MAX_MISSED_FRACTION) -> bool:
        if self.ordinary is not None and self.ordinary.holds(missed_fraction):
            return True
        compared, missed = self.counts()
        return compared > 0 and missed <= missed_fraction * compared

    def failures(self) -> list[Comparison]:
        """For each detector that misses, the comparison that best explains it.

        That is the optimal SNR if it misses, since the matched-filter SNR is then bound to.
        """
        misses = [int((c.excess > 1).sum()) for c in self.comparisons]
        first: dict[str, Comparison] = {}
        for comparison, count in zip(self.comparisons, misses, strict=True):
            if count > max(misses) / 4:
                first.setdefault(comparison.detector, comparison)
        return list(first.values())

    def record(self) -> ProofRecord:
        if self.ordinary is not None and self.ordinary.holds():
            return self.ordinary.record()
        compared, missed = self.counts()
        errors = {
            f"{c.detector} {c.quantity}": float(np.nanmax(np.abs(c.rebuilt - c.stored), initial=0))
            for c in self.comparisons
        }
        return {
            "proven": self.holds() if self.comparisons else None,
            "rows_compared": compared,
            "rows_missed": missed,
            "largest_errors": errors,
            "window_factor": self.window.value,
        }


class StoredValues:
    """What a run stored that can test both the PSD and the strain of every detector.

    That is the SNRs, or else an unmarginalised log likelihood. With neither, this object is false.
    """

    def __init__(
        self,
        posterior: Posterior,
        detectors: Sequence[str],
        is_marginalized: bool,
        is_sparse: bool,
        windows: Sequence[Window] = (Window.NOT_APPLIED, Window.ON_PSD),
        snrs_are_stale: bool = False,
    ):
        self._windows, self.is_sparse = windows, is_sparse
        self._allowance = APPROXIMATE_ALLOWANCE if is_sparse else 1
        snrs = [] if snrs_are_stale else [posterior.snrs(name) for name in detectors]
        self._snrs = [pair for pair in snrs if pair is not None]
        self._log_likelihood = None
        if len(self._snrs) < len(detectors):
            self._snrs = []
            if not is_marginalized:
                self._log_likelihood = posterior.usable("log_likelihood")

    def __bool__(self) -> bool:
        return bool(self._snrs) or self._log_likelihood is not None

    def prove(
        self,
        products: np.ndarray,
        detectors: Sequence[Detector],
        rows: Any = slice(None),
        may_drift: bool = False,
    ) -> Proof:
        """Compare with the stored values, under the window convention that fits them best.

        A tie goes to the correct convention, which applies no factor. ``products`` holds <h|h> and
        both parts of <h|d>, with the shape (row, detector, 3). ``may_drift`` says that the run's
        model is known to differ a little from ours.
        """
        proofs = [Proof(w, self._compare(products, detectors, rows, w)) for w in self._windows]
        right, *others = map(_allowing_drift, proofs) if may_drift else proofs
        best = min(others, key=lambda proof: proof.misfit)
        nearly_holds = any(c.typical_excess < 1 for c in best.comparisons)
        return best if nearly_holds and best.misfit < right.misfit - 0.1 else right

    def _compare(
        self, products: np.ndarray, detectors: Sequence[Detector], rows: Any, window: Window
    ) -> list[Comparison]:
        factor = np.array([detector.window_factor for detector in detectors])
        psd_scale = factor if window is Window.ON_PSD else 1
        data_scale = factor**-0.5 if window is Window.ON_STRAIN else 1
        power = products[..., 0] / psd_scale
        overlap = (products[..., 1] + 1j * products[..., 2]) * data_scale / psd_scale
        if self._log_likelihood is not None:
            ratio, stored = (overlap.real - power / 2).sum(axis=1), self._log_likelihood[rows]
            noise = np.array([np.vdot(d.whitened_data, d.whitened_data).real for d in detectors])
            # The column is the ratio to noise or, with use_ratio=False, the likelihood itself.
            full = ratio - np.sum(noise * data_scale**2 / psd_scale) / 2
            rebuilt = min(ratio, full, key=lambda values: np.nansum(np.abs(values - stored)))
            tolerance = self._allowance * MATCHED_TOLERANCE * np.sqrt(power.sum(axis=1))
            return [Comparison("network", LOG_LIKELIHOOD, rebuilt, stored, tolerance)]
        comparisons = []
        for index, (all_optimal, all_matched) in enumerate(self._snrs):
            name, optimal = detectors[index].name, np.sqrt(power[:, index])
            with np.errstate(invalid="ignore", divide="ignore"):
                matched = overlap[:, index] / optimal
            matched = matched if np.iscomplexobj(all_matched) else matched.real
            loose = self._allowance * OPTIMAL_TOLERANCE * optimal
            comparisons.append(Comparison(name, OPTIMAL, optimal, all_optimal[rows], loose))
            loose = self._allowance * (MATCHED_TOLERANCE + MATCHED_TOLERANCE_PER_SNR * optimal)
            comparisons.append(Comparison(name, MATCHED, matched, all_matched[rows], loose))
        return comparisons


def _allowing_drift(proof: Proof) -> Proof:
    """Repeat the proof, allowing each sample a small phase that is common to the detectors.

    A small change in LAL's model acts like such a phase. The optimal SNRs do not see it, so the
    PSDs are tested exactly as before.
    """
    turned = [c for c in proof.comparisons if c.quantity == MATCHED and np.iscomplexobj(c.stored)]
    if not turned:
        return proof
    phase: np.ndarray = np.angle(
        np.array([c.rebuilt * c.stored.conj() for c in turned]).sum(axis=0)
    )
    limit = np.full_like(phase, LARGEST_DRIFT)
    comparisons = [
        replace(c, rebuilt=c.rebuilt * np.exp(-1j * phase), offset_limit=DRIFT_OFFSET)
        if any(c is each for each in turned)
        else c
        for c in proof.comparisons
    ]
    common = Comparison(
        "network", COMMON_PHASE, phase, 0 * limit, limit, TYPICAL_DRIFT / LARGEST_DRIFT
    )
    return Proof(proof.window, [*comparisons, common], ordinary=proof)


def detectors_without_signal(
    products: np.ndarray, detectors: Sequence[Detector], log_weights: np.ndarray | None
) -> list[str]:
    """Name the detectors whose data lack the signal that the samples describe.

    There the waveform fits far worse than no signal at all, which no true posterior allows.
    """
    log_weights = np.zeros(len(products)) if log_weights is None else log_weights
    counts = np.isfinite(products).all(axis=(1, 2)) & (log_weights > -np.inf)
    if not counts.any():
        return []
    usable, log_weights = products[counts], log_weights[counts]
    # The last column is the network.
    power, overlap, _ = np.concatenate([usable, usable.sum(1, keepdims=True)], axis=1).T
    optimal = np.sqrt(np.maximum(power, np.finfo(float).tiny))
    shortfall, typical = (
        np.array([weighted_quantile(of_detector, 0.5, log_weights) for of_detector in values])
        for values in (optimal - overlap / optimal, optimal)
    )
    *each, network = shortfall > np.maximum(MISSING_SNR, typical / 2)
    names = [detector.name for detector in detectors]
    return [name for name, lacks in zip(names, each, strict=True) if lacks or network]


def describe(comparison: Comparison) -> str:
    """Say what misses, with the numbers of a typical row, and what the likely cause is."""
    excess = np.nan_to_num(comparison.excess)
    missed = np.flatnonzero(excess > 1)
    row = missed[np.argsort(excess[missed])[len(missed) // 2]]
    cause = {
        OPTIMAL: "So the PSD looks wrong, or else the band, the calibration or the waveform.",
        MATCHED: "The optimal SNR agrees, so the strain differs.",
        COMMON_PHASE: "That is more than LAL's change explains, so the strain's timing differs.",
        LOG_LIKELIHOOD: "So the strain or the PSD of some detector differs.",
    }
    return (
        f"the rebuilt {comparison.detector} {comparison.quantity} is {comparison.rebuilt[row]:.2f} "
        f"where the file has {comparison.stored[row]:.2f} ({len(missed)} of {len(excess)} samples "
        f"miss). {cause[comparison.quantity]}"
    )
