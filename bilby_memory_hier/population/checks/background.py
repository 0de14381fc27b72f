"""A catalog's background, from the time slides in its events' records."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from ...core.background import (
    CATALOG_SLIDES,
    CatalogSlides,
    Slides,
    combine_slides,
    is_noiseless,
    noise_differs,
)
from ...core.importance import effective_count
from ...core.quadrature.compression import compress
from ...core.quadrature.grid import LikelihoodGrid
from ...core.quadrature.mixture import Mixture
from ...core.terms import MemoryTerms
from ...files.fit_folder import named_arrays
from ...files.fit_summary import BackgroundSummary, EventNoise
from ...files.results.slides import read_slides
from ..bounds import MemoryBounds
from ..event_samples import event_metadata, event_name, template_used, terms_of

_BINS = 80
# Rows are no random draw of those that were slid if their statistic is off by this many Monte
# Carlo errors, and by more than this share of the background's width.
_ERRORS_ALLOWED, _NEGLIGIBLE = 5, 0.1


class Histogram(NamedTuple):
    """The catalog's statistic over its slides, in units of their standard deviation."""

    edges: np.ndarray
    alone: np.ndarray
    with_zero_lag: np.ndarray


class Background(NamedTuple):
    """What goes into a fit's summary, and the arrays for its figure."""

    summary: BackgroundSummary
    arrays: dict[str, np.ndarray]


def event_slides(posterior: Any, template: Any, name: str) -> Slides | None:
    """The slides of the template that the event is fitted with."""
    record = event_metadata(posterior).get("record")
    return read_slides(record, template_used(posterior, template, name), name) if record else None


def event_noise(posterior: Any, template: Any, name: str) -> EventNoise:
    """What an event's row in the summary says of its noise."""
    slides = event_slides(posterior, template, name)
    return {
        "background_variance": slides.variance if slides else None,
        "background_trials": slides.trials if slides else None,
        "noise_differs": slides is not None and slides.is_flagged,
    }


def measure_background(
    posteriors: Sequence[Any], template: Any, bounds: MemoryBounds, seed: int
) -> Background | None:
    """Combine the events' time slides, and fit again with each event's noise rescaled.

    The samples keep their own weights, and no population is applied. Returns None if no event's
    record has slides, or a reason for having none.
    """
    names = [event_name(each, index) for index, each in enumerate(posteriors)]
    found = [event_slides(x, template, name) for x, name in zip(posteriors, names, strict=True)]
    reasons = list(map(_why_uncovered, posteriors, found))
    if not any(found) and set(reasons) == {_NO_RECORD}:
        return None
    usable = [None if reason else slides for slides, reason in zip(found, reasons, strict=True)]
    covered = [(name, each) for name, each in zip(names, usable, strict=True) if each]
    summary: BackgroundSummary = {
        "n_events": len(covered),
        "left_out": [
            {"name": name, "reason": reason}
            for name, reason in sorted(zip(names, reasons, strict=True))
            if reason
        ],
        "variance": None,
        "variance_error": None,
        "noise_differs": False,
        "flagged": sorted(name for name, slides in covered if slides.is_flagged),
        "statistic": None,
        "spread": None,
        "slides": 0,
        "p_value": None,
        "p_value_is_limit": False,
        "changed_rows": [],
        "rescaled": None,
    }
    if not covered:
        return Background(summary, {})
    events = [slides for _, slides in covered]
    trials = math.fsum(each.trials for each in events)
    variance = math.fsum(each.trials * each.variance for each in events) / trials
    combined = combine_slides(events, seed)
    spread = math.sqrt(math.fsum(each.scores.var() for each in events))
    summary["variance"], summary["variance_error"] = variance, variance * math.sqrt(2 / trials)
    summary["noise_differs"] = noise_differs(variance, trials)
    summary["statistic"], summary["spread"] = combined.zero_lag, spread
    summary["slides"], summary["p_value"] = CATALOG_SLIDES, combined.p_value
    summary["p_value_is_limit"] = bool(combined.alone.max() < combined.zero_lag)

    rescaled = []
    for posterior, name, slides in zip(posteriors, names, usable, strict=True):
        terms = terms_of(posterior, template, name)
        if slides and _rows_have_changed(_with_noise(terms, 1.0), slides):
            summary["changed_rows"].append(name)
        samples = _with_noise(terms, slides.variance if slides else 1.0)
        rescaled.append(compress(samples, bounds.mu, bounds.sigma[1]))
    summary["changed_rows"].sort()
    summary["rescaled"] = LikelihoodGrid(rescaled, bounds.mu, bounds.sigma).posterior().intervals()
    return Background(summary, named_arrays("background", _histogram(combined, spread)))


_NO_RECORD = "it has no time slides, as a table or a file of format version 1 has none"


def _why_uncovered(posterior: Any, slides: Slides | None) -> str:
    """Why the background leaves an event out. Empty if it does not."""
    if slides is None:
        record = event_metadata(posterior).get("record")
        return str(record.get("no_slides", _NO_RECORD)) if record else _NO_RECORD
    if is_noiseless(slides.variance):
        return "its data hold next to no noise, as in a zero-noise injection"
    return ""


def _with_noise(terms: MemoryTerms, variance: float) -> Mixture:
    """The event's samples if its PSD were ``variance`` times higher.

    That divides every inner product, so mu stays and sigma grows by the root of the variance. The
    samples themselves are not drawn again.
    """
    used = terms.log_weight > -np.inf
    log_weight = (terms.log_weight + terms.log_excess / variance)[used]
    score, precision = terms.score[used] / variance, terms.precision[used] / variance
    return Mixture(score, precision, log_weight - logsumexp(log_weight))


def _rows_have_changed(samples: Mixture, slides: Slides) -> bool:
    """Whether a cut or new weights have moved the statistic from the one that was slid."""
    shares = samples.shares()
    # Rows that are repeated are no new draws.
    effective = min(effective_count(shares), len(np.unique(samples.score)))
    error = slides.sample_spread * math.sqrt(1 / effective + 1 / slides.effective_samples)
    allowed = _ERRORS_ALLOWED * error + _NEGLIGIBLE * slides.scores.std()
    return bool(abs(shares @ samples.score - slides.zero_lag) > allowed)


def _histogram(combined: CatalogSlides, spread: float) -> Histogram:
    both = np.array([combined.alone, combined.with_zero_lag]) / spread
    edges = np.histogram_bin_edges(both, _BINS)
    return Histogram(edges, *(np.histogram(each, edges, density=True)[0] for each in both))
