"""Whether rebuilt models give the per-event Bayes factors that a population's fit stored.

Each event's ``ln_bf`` is compared by its slope against each hyperparameter, over the draws. That
leaves out the event's constant, and shows a wrong model of spins even where masses vary far more.
A part that all events share is judged apart, since a normalisation changes no sample's share.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import chdtrc

from ...core.amplitude import log_memory_factor
from ...core.errors import InputError
from ...core.joint.normalisation import MEMORY_NAMES
from ...files.fit_summary import ModelCheck
from .population import FittedPopulation
from .table import BATCH, DrawTable

# The slopes agree if their rms difference over N events is under this many Monte Carlo errors,
# in quadrature with one event's miss of _LONE_MISS.
_LARGEST_MISS, _LONE_MISS = 2.0, 5.0
# Past that, the models are wrong if the difference is this share of the slopes. Other waveform
# models' samples leave less.
_LARGEST_SHARE = 0.3
# Of a file that does not say how many samples its events had.
_ASSUMED_SAMPLES = 1000
# Stored values may have been computed in single precision, or rounded.
_ROUNDING = 1e-4
_FEWEST_DRAWS = 4
_FALSE_ALARM = 1e-6


def stored_events(population: FittedPopulation) -> int:
    """How many events have a column of Bayes factors."""
    return next(
        n for n in range(population.table.shape[1] + 1) if f"ln_bf_{n}" not in population.table
    )


def check_models(
    population: FittedPopulation,
    table: DrawTable,
    template: str,
    columns: Sequence[int | None] | None,
) -> ModelCheck | None:
    """Check that the rebuilt models give the events' Bayes factors that the result stored.

    ``columns`` has each event's number in the fit. Without it, the best pairing is found.

    None if there is nothing to compare, and an InputError if the models are wrong.
    """
    count, stored = min(BATCH, len(table.draws)), stored_events(population)
    if count < _FEWEST_DRAWS or not stored or (columns is None and stored != len(table.names)):
        return None
    rows = population.table.iloc[table.draws.rows[:count]]
    varied = pd.concat(
        [table.draws.table[:count], rows.filter(MEMORY_NAMES).reset_index(drop=True)], axis=1
    )
    varied = varied.loc[:, varied.nunique() > 1].rank()
    scores = ((varied - varied.mean()) / varied.std(ddof=0)).to_numpy().T / count
    ours, noise, own_variance = _own_sums(table, template, rows, scores)
    theirs = rows[[f"ln_bf_{index}" for index in range(stored)]].to_numpy()
    pairs = _paired(ours, theirs, columns)
    if pairs.shape[1] < 2:
        return None
    events, numbers = pairs
    # Their samples may be others, and fewer. Their variances say how many fewer.
    if all(f"var_{number}" in rows for number in numbers):
        their_variance = rows[[f"var_{number}" for number in numbers]].mean().to_numpy()
        ratio = np.nan_to_num(their_variance / (own_variance[events] + 1e-12), nan=1.0).clip(min=0)
    else:
        sizes = np.array([len(table.samples[template][event].score) for event in events])
        ratio = np.maximum(1, sizes / _ASSUMED_SAMPLES)
    errors = np.sqrt(noise[:, events] * (1 + ratio) + _ROUNDING**2)
    slopes = scores @ theirs[:, numbers]
    gaps = scores @ ours[:, events] - slopes
    misses = _standardised(gaps, errors)
    common = np.abs((gaps / errors**2).sum(axis=1)) / np.linalg.norm(1 / errors, axis=1)
    typical = np.linalg.norm(slopes / errors, axis=1)
    shifted = (common > _LONE_MISS) & (common > _LARGEST_SHARE * typical)
    miss = np.sqrt((misses**2).sum(axis=1) / (len(events) - 1))
    share = np.linalg.norm(misses, axis=1) / (
        np.linalg.norm(_standardised(slopes, errors), axis=1) + 1e-12
    )
    beyond = miss**2 > _LARGEST_MISS**2 + _LONE_MISS**2 / (len(events) - 1)
    # A wrong model can have so few effective samples that its own noise nearly hides it.
    beyond |= (share > 1) & (chdtrc(len(events) - 1, (misses**2).sum(axis=1)) < _FALSE_ALARM)
    worst = int(np.argmax(np.where(beyond, share, -1) if beyond.any() else miss))
    found: ModelCheck = {
        "events": len(events),
        "agrees": not beyond.any(),
        "hyperparameter": varied.columns[worst],
        "event": table.names[events[np.abs(misses[worst]).argmax()]],
        "miss": float(miss[worst]),
        "share": float(share[worst]),
        "common_slopes": varied.columns[shifted].tolist(),
    }
    if beyond.any() and share[worst] > _LARGEST_SHARE:
        raise InputError(
            f"The models ({', '.join(population.model_names)}) do not give the events' Bayes "
            f"factors that {population.source} stores: {describe(found)} Check the models and "
            "their limits, and that these are the events' samples and priors that the fit had."
        )
    return found


def describe(check: ModelCheck) -> str:
    return (
        f"their slopes against {check['hyperparameter']} are off by {check['share']:.0%}, which is "
        f"{check['miss']:.1f} times the Monte Carlo error, most of all for {check['event']}."
    )


def _own_sums(
    table: DrawTable, template: str, rows: pd.DataFrame, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Our ln Bayes factors as (draws, events), and the Monte Carlo variances of slope and value."""
    batch = table.batch(range(len(rows)))
    logs, noise, variances = batch.log_means.copy(), [], []
    for event, (samples, weights) in enumerate(
        zip(table.samples[template], batch.weights, strict=True)
    ):
        if MEMORY_NAMES[0] in rows:
            mean, width = (rows[[name]].to_numpy() for name in MEMORY_NAMES)
            factors = samples.log_weight + log_memory_factor(*samples[:2], mean, width)
            factors = np.where(weights > 0, factors, -np.inf)
            peaks = factors.max(axis=1, keepdims=True)
            weights = weights * np.exp(factors - peaks)
            logs[:, event] += np.log(weights.sum(axis=1)) + peaks[:, 0]
            weights /= weights.sum(axis=1, keepdims=True)
        # To first order, each sample adds its share of the weight to the error of ln_bf.
        noise.append(((scores @ weights) ** 2).sum(axis=1))
        variances.append((weights**2).sum(axis=1).mean() - 1 / weights.shape[1])
    return logs, np.array(noise).T, np.array(variances)


def _paired(
    ours: np.ndarray, theirs: np.ndarray, columns: Sequence[int | None] | None
) -> np.ndarray:
    """Pair our events with the result's columns, as two rows of indices. Skip empty sums."""
    usable = [(np.abs(logs) < 1e20).all(axis=0) for logs in (ours, theirs)]
    if columns is None:
        first, second = (
            np.where(ok, logs, 0.0) for ok, logs in zip(usable, (ours, theirs), strict=True)
        )
        first, second = (x - x.mean(axis=0) for x in (first, second))
        columns = linear_sum_assignment(first.T @ second, maximize=True)[1].tolist()
    pairs = [
        (event, number)
        for event, number in enumerate(columns)
        if number is not None
        and number < theirs.shape[1]
        and usable[0][event]
        and usable[1][number]
    ]
    return np.array(pairs, dtype=int).reshape(-1, 2).T


def _standardised(slopes: np.ndarray, errors: np.ndarray) -> np.ndarray:
    common = np.average(slopes, axis=1, weights=errors**-2, keepdims=True)
    return (slopes - common) / errors
