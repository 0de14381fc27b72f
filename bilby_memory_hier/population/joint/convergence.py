"""Whether a joint fit can be believed: the sampler's convergence and the Monte Carlo sums."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from ...core.importance import effective_sample_size
from ...core.joint.estimate import Thresholds
from ...files.fit_summary import PenaltyDiagnostics, SamplerDiagnostics, SumDiagnostics

MAX_R_HAT = 1.02
MIN_EFFECTIVE_DRAWS = 200
MAX_DIVERGENT_SHARE = 0.01
# A penalty shapes the answer if lifting it moves a mean by this many standard deviations.
MAX_PENALTY_SHIFT = 0.2


class Sampled(NamedTuple):
    """Equally weighted draws, what the sampler found, and the problems that it had."""

    samples: pd.DataFrame
    log_likelihoods: np.ndarray
    diagnostics: SamplerDiagnostics
    problems: list[str]


def _finite(value: float) -> float | None:
    """The value, or None for the NaN that a stuck chain gives, which JSON cannot hold."""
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
        f"The chains have not converged: {divergent.sum():.0f} of {divergent.size} transitions "
        f"diverged, more than {MAX_DIVERGENT_SHARE:.0%}. Raise --target-acceptance, "
        "or use --sampler dynesty."
    ]


def check_nested(log_weights: np.ndarray, live_points: int) -> tuple[SamplerDiagnostics, list[str]]:
    effective = effective_sample_size(log_weights)
    found: SamplerDiagnostics = {"live_points": live_points, "min_effective_samples": effective}
    problem = (
        f"The nested run has not converged: it has {effective:.0f} effective draws, fewer than "
        f"{MIN_EFFECTIVE_DRAWS}. Raise --live-points."
    )
    return found, [problem] if effective < MIN_EFFECTIVE_DRAWS else []


def check_sums(
    parts: Mapping[str, np.ndarray], names: Sequence[str], thresholds: Thresholds, limit: float
) -> tuple[SumDiagnostics, list[str]]:
    """Summarise the penalties and the Monte Carlo variance, and list any problems.

    ``parts`` holds ``estimate.diagnostics`` at posterior draws, along its first axis.
    """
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


def check_penalties(
    parts: Mapping[str, np.ndarray], names: Sequence[str], draws: pd.DataFrame
) -> tuple[PenaltyDiagnostics, list[str]]:
    """How far each mean moves when the draws are reweighted to have no penalty.

    That is a lower limit: no draw reaches where the penalty is steep.
    """
    of_events, of_selection = parts["event_penalty"], parts["selection_penalty"]
    moved = softmax(-(of_events + of_selection)) @ (draws - draws.mean())
    shifts = (moved / draws.std()).fillna(0.0)
    worst = shifts.abs().idxmax()
    shapes = bool(abs(shifts[worst]) > MAX_PENALTY_SHIFT)
    found: PenaltyDiagnostics = {
        "penalty_shapes_answer": shapes,
        "penalty_shifts": shifts.to_dict(),
    }
    if not shapes:
        return found, []
    if of_events.std() >= of_selection.std():
        fewest = parts["event_effective_samples_without_memory"][of_events < 0].argmin(axis=1)
        cure = f"more samples, first of {names[int(np.bincount(fewest).argmax())]}"
        option = "--event-threshold 0"
    else:
        cure, option = "more injections", "--selection-threshold 0"
    return found, [
        f"The penalty on too few effective samples shapes the answer: without it, {worst} would "
        f"move by about {abs(shifts[worst]):.1f} standard deviations or more. Use {cure}, or "
        f"compare with {option}."
    ]
