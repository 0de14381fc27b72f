"""A population's posterior draws, and the few of them that stand for all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ...core.importance import effective_count
from ...core.quadrature.posterior import LEVELS, Interval

# A subset's weights are fitted to the hyperparameters only with this many draws for each.
_DRAWS_FOR_EACH_MEAN = 8
_FACTOR_RANGE = 0.2, 5.0


class Subset(NamedTuple):
    """The first draws. ``chances`` is each one's probability of being among them."""

    weights: np.ndarray
    chances: np.ndarray
    # (draws, means): a constant, and what the weights were fitted to.
    regressors: np.ndarray


class Draws:
    """The distinct draws, in an order whose every beginning is a fair subset.

    The order depends on their values alone, and not on that of the rows or on a seed.

    Parameters
    ----------
    hyperparameters
        One row for each draw.
    names
        The columns that the models read. Rows that agree in these are one draw.
    weights
        Of the rows, if they are not equal.
    effective
        The sampler's own count of effective draws, if they are correlated.

    Attributes
    ----------
    table, weights, rows
        The draws, their weights, and the row that each came from.
    """

    def __init__(
        self,
        hyperparameters: pd.DataFrame,
        names: Sequence[str],
        weights: np.ndarray | None = None,
        effective: float | None = None,
    ) -> None:
        self.names = sorted(names)
        weights = np.ones(len(hyperparameters)) if weights is None else weights
        counted = np.flatnonzero(weights > 0)
        values = hyperparameters[self.names].to_numpy(float)[counted]
        values, first, draw_of = np.unique(values, return_index=True, return_inverse=True, axis=0)
        weights = np.bincount(draw_of.ravel(), weights[counted] / weights.sum())
        # Priority sampling (Duffield, Lund & Thorup, J. ACM 54, 32): unbiased at any size.
        priorities = weights / (1 - np.random.default_rng(0).random(len(weights)))
        order = np.argsort(-priorities)
        self._priorities = np.append(priorities[order], 0.0)
        self.rows, self.weights = counted[first[order]], weights[order]
        self.table = hyperparameters.iloc[self.rows].reset_index(drop=True)
        varying = [column for column in values[order].T if np.ptp(column)]
        self._scores = np.reshape(
            [ndtri(_mid_levels(column, self.weights)) for column in varying], (-1, len(self))
        ).T
        independent = effective_count(self.weights)
        self._correlation = max(1.0, independent / (effective or independent))

    def __len__(self) -> int:
        return len(self.weights)

    def parameters(self, indices: Sequence[int] | np.ndarray) -> list[dict[str, float]]:
        rows = self.table[self.names].to_numpy(float)[np.asarray(indices)]
        return [dict(zip(self.names, row, strict=True)) for row in rows.tolist()]

    def subset(self, count: int) -> Subset:
        """The first draws, weighted so that each hyperparameter's mean score is that of all.

        Most of a draw's effect on the memory is linear in those scores, so this removes most of the
        subset's noise.
        """
        weights = np.maximum(self.weights[:count], self._priorities[count])
        chances, weights = self.weights[:count] / weights, weights / weights.sum()
        if not _DRAWS_FOR_EACH_MEAN * self._scores.shape[1] <= count < len(self):
            return Subset(weights, chances, np.ones((count, 1)))
        scores = self._scores[:count]
        centred, gap = scores - weights @ scores, self.weights @ self._scores - weights @ scores
        slopes = np.linalg.lstsq((weights * centred.T) @ centred, gap, rcond=1e-6)[0]
        weights = weights * (1 + centred @ slopes).clip(*_FACTOR_RANGE)
        return Subset(weights / weights.sum(), chances, np.column_stack([np.ones(count), scores]))

    def variances(self, subset: Subset, pulls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A result's variance from using a subset, and from the draws being finite in all.

        The last axis of ``pulls`` says how far the result moves with each draw's log weight.
        """
        root, (count, means) = np.sqrt(subset.weights), subset.regressors.shape
        design, values = subset.regressors * root[:, None], pulls.reshape(-1, count) / root
        fitted = design @ np.linalg.lstsq(design, values.T, rcond=1e-3)[0]
        residuals = ((values - fitted.T) * root).reshape(pulls.shape)
        of_subset = residuals**2 @ (1 - subset.chances) * count / max(1, count - means)
        return of_subset, pulls**2 @ subset.chances * self._correlation

    def intervals(self, subset: Subset, reweighted: np.ndarray) -> dict[str, Interval]:
        """Each hyperparameter's interval, once the subset has these weights in place of its own.

        The subset says at which of the old levels each new one lies, and all the draws say what
        value that is. So only the shift carries the subset's noise.
        """
        intervals: dict[str, Interval] = {}
        for name, column in self.table.items():
            values = column.to_numpy(float)
            own = values[: len(reweighted)]
            new, old = (np.sort(_mid_levels(own, each)) for each in (reweighted, subset.weights))
            levels = np.interp(list(LEVELS.values()), new, old)
            found = np.interp(levels, np.sort(_mid_levels(values, self.weights)), np.sort(values))
            median, lower, upper = found.tolist()
            intervals[name] = {"median": median, "lower": lower, "upper": upper}
        return intervals


def _mid_levels(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weight below each value, with half of that at the value."""
    _, distinct = np.unique(values, return_inverse=True)
    at_value = np.bincount(distinct, weights)
    return (np.cumsum(at_value) - at_value / 2)[distinct].clip(1e-9, 1 - 1e-9)
