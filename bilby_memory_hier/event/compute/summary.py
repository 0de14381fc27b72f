"""The numbers that summarise one event, for its record and the printed table."""

import math
from collections.abc import Mapping

import numpy as np

from ...core.amplitude import memory_snr
from ...core.columns import COMPLETED, template_columns
from ...core.event_amplitude import event_amplitude
from ...core.importance import ReweightingHealth, log_mean_weight
from ...core.quadrature.mixture import Mixture
from ...core.terms import event_terms
from ...core.weights import OWN_LOG_WEIGHT
from ...files.results.analysis import Analysis
from ...files.results.record import EventSummary, Method
from ...files.results.slides import read_slides
from ...files.results.weights import read_log_weights

# The fits' default range of mu_memory.
AMPLITUDE_BOUNDS = (-100.0, 100.0)


def summarize(
    columns: Mapping[str, np.ndarray], method: Method, analysis: Analysis, rows: np.ndarray | None
) -> EventSummary:
    """Summarise the template ``completed``, for these rows with their weights."""
    own = read_log_weights(analysis, rows)
    table = {**columns, **({} if own is None else {OWN_LOG_WEIGHT: own})}
    terms = event_terms(table, COMPLETED, analysis.name)
    counted = terms.log_weight > -np.inf
    log_weight, at_zero, at_one = (
        (terms.log_weight + each)[counted] for each in (0, terms.log_excess, terms.log_factor(1, 0))
    )
    # The Bayes factor is the ratio of two sums, and either may rest on a few samples.
    sums = [ReweightingHealth(at_one), ReweightingHealth(at_zero)]
    worst = min(sums, key=lambda health: (health.trustworthy, health.effective_samples))
    shares = [np.exp(each - log_mean_weight(each)) for each in (at_one, at_zero)]
    mixture = Mixture(terms.score[counted], terms.precision[counted], at_zero)
    slides = read_slides(method, COMPLETED, analysis.name)
    return {
        "template": COMPLETED,
        "samples": len(counted),
        "failed": int(np.isnan(columns[template_columns(COMPLETED)[0]]).sum()),
        "weighted": own is not None,
        "memory_snr": memory_snr(mixture.precision, log_weight),
        "log_bayes_factor": log_mean_weight(at_one) - log_mean_weight(at_zero),
        "log_bayes_factor_error": float(np.std(shares[0] - shares[1]) / math.sqrt(counted.sum())),
        "effective_samples": worst.effective_samples,
        "pareto_k": worst.pareto_k if math.isfinite(worst.pareto_k) else None,
        "trustworthy": worst.trustworthy,
        **event_amplitude(mixture, AMPLITUDE_BOUNDS),
        "background_variance": slides.variance if slides else None,
    }
