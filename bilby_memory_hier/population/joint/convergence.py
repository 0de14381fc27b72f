"""Whether a joint fit can be believed: the sampler's convergence and the Monte Carlo sums."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...core.importance import effective_sample_size
from ...core.joint.estimate import Thresholds
from ...files.fit_summary import SamplerDiagnostics, SumDiagnostics

MAX_R_HAT = 1.02
MIN_EFFECTIVE_DRAWS = 200
MAX_DIVERGENT_SHARE = 0.01

# Equally weighted draws, what the sampler found, and the problems that it had.
Sampled = tuple[pd.DataFrame, SamplerDiagnostics, list[str]]


def _finite(value: float) -> float | None:
    """JSON has no NaN, which is what a chain that never moved gives."""
    return float(value) if np.isfinite(value) else None


def check_chains(
    samples: pd.DataFrame, divergent: np.ndarray
) -> tuple[SamplerDiagnostics, list[str]]:
    """Rank-normalised split R-hat and bulk effective size. Rows run chain after chain."""
    from arviz_stats.base import array_stats

    chains = samples.to_numpy().T.reshape(-1, *divergent.shape)
    with np.errstate(divide="ignore", invalid="ignore"):
        r_hat = np.nan_to_num(array_stats.rhat(chains), nan=np.inf, posinf=np.inf)
        effective = np.nan_to_num(array_stats.ess(chains))
    names, worst, fewest = samples.columns, int(np.argmax(r_hat)), int(np.argmin(effective))
    found: SamplerDiagnostics = {
        "chains": divergent.shape[0],
        "draws": divergent.shape[1],
        "r_hat": dict(zip(names, map(_finite, r_hat), strict=True)),
        "effective_samples": dict(zip(names, effective.tolist(), strict=True)),
        "max_r_hat": _finite(r_hat[worst]),
        "min_effective_samples": float(effective[fewest]),
        "divergences": int(divergent.sum()),
    }
    problems = []
    if r_hat[worst] > MAX_R_HAT:
        problems.append(
            f"The chains have not converged: R-hat is {r_hat[worst]:.3f} for {names[worst]}, "
            f"above {MAX_R_HAT}. Raise --warmup and --draws."
        )
    if effective[fewest] < MIN_EFFECTIVE_DRAWS:
        problems.append(
            f"The chains have not converged: {names[fewest]} has {effective[fewest]:.0f} effective "
            f"draws, fewer than {MIN_EFFECTIVE_DRAWS}. Raise --draws."
        )
    return found, problems


def check_divergences(divergent: np.ndarray) -> list[str]:
    if divergent.mean() <= MAX_DIVERGENT_SHARE:
        return []
    return [
        f"The chains have not converged: {divergent.sum()} of {divergent.size} transitions "
        f"diverged, more than {MAX_DIVERGENT_SHARE:.0%}. Raise --target-acceptance, "
        "or use --sampler dynesty."
    ]


def check_nested(result: Any, live_points: int) -> tuple[SamplerDiagnostics, list[str]]:
    with np.errstate(divide="ignore"):
        effective = effective_sample_size(np.log(result.nested_samples["weights"].to_numpy()))
    found: SamplerDiagnostics = {
        "live_points": live_points,
        "likelihood_calls": int(result.num_likelihood_evaluations),
        "min_effective_samples": effective,
        "log_evidence": float(result.log_evidence),
        "log_evidence_error": float(result.log_evidence_err),
    }
    problem = (
        f"The nested run has not converged: it has {effective:.0f} effective draws, fewer than "
        f"{MIN_EFFECTIVE_DRAWS}. Raise --live-points."
    )
    return found, [problem] if effective < MIN_EFFECTIVE_DRAWS else []


def check_sums(
    parts: Mapping[str, np.ndarray], names: Sequence[str], thresholds: Thresholds, limit: float
) -> tuple[SumDiagnostics, list[str]]:
    """``parts`` holds ``estimate.diagnostics`` at posterior draws, along its first axis."""
    by_event, by_selection = parts["event_penalty"] < 0, parts["selection_penalty"] < 0
    variance = float(np.median(parts["variance"]))
    of_events = np.median(parts["event_variances"], axis=0)
    of_selection = len(names) ** 2 * float(np.median(parts["selection_variance"]))
    worst = names[int(np.argmax(of_events))]
    found: SumDiagnostics = {
        "thresholds": thresholds._asdict(),
        "penalised_share": float(np.mean(by_event | by_selection)),
        "event_penalised_share": float(by_event.mean()),
        "selection_penalised_share": float(by_selection.mean()),
        "variance": _finite(variance),
        "variance_of_events": _finite(of_events.sum()),
        "variance_of_selection": _finite(of_selection),
        "max_variance": _finite(limit),
        "share_above_max_variance": float(np.mean(parts["variance"] > limit)),
        "event_effective_samples": np.median(parts["event_effective_samples"], axis=0).tolist(),
        "selection_effective_samples": _finite(np.median(parts["selection_effective_samples"])),
    }
    cure = (
        "more injections" if of_selection > of_events.sum() else f"more samples, first of {worst}"
    )
    problem = (
        f"The log likelihood's Monte Carlo variance is {variance:.3g} at the median draw, above "
        f"{limit:g}: {of_events.sum():.3g} from the events and {of_selection:.3g} from the "
        f"injections. The fit needs {cure}."
    )
    return found, [] if variance <= limit else [problem]
