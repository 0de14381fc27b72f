"""From a table of draws to its fit: how many draws to use, and what each one weighs."""

import math
from collections.abc import Sequence

import numpy as np

from ...core.quadrature.draw_grid import Conditionals, DrawGrid
from ..memory_fit import TemplateChoice
from .fit import MIN_EFFECTIVE_DRAWS, PopulationFit
from .table import BATCH, DrawTable

FEWEST_DRAWS, MOST_DRAWS = 256, 4096
# Draws are added until their choice moves no quantile by more than this many half-widths, rms.
TARGET_ERROR = 0.003
# Draws times events: the table then takes about a gigabyte for each template.
_MOST_ENTRIES = 1_000_000

_ROUNDS = 20
_SETTLED = 0.01


def fit_table(
    table: DrawTable,
    choice: TemplateChoice,
    seed: int,
    count: int | None = None,
    in_fit: Sequence[bool] | None = None,
    least_share: float = 0.0,
) -> PopulationFit:
    """Fit with ``count`` draws, or with as many as the target error needs.

    ``in_fit`` says which events the population's fit had, if not all. No draws are added once
    their effective share is under ``least_share``.
    """
    total, limit = len(table.draws), min(MOST_DRAWS, _MOST_ENTRIES // len(table.names))
    most, wanted = min(total, count or max(limit, FEWEST_DRAWS)), count or FEWEST_DRAWS
    while True:
        table.extend(min(wanted, most))
        fit = PopulationFit(table, choice, seed, _without_memory(table, choice.fitted, in_fit))
        # The share that stays effective only falls as more of the weights' tail is seen.
        hopeless = fit.effective_share < max(least_share, MIN_EFFECTIVE_DRAWS / most / 2)
        excess = (fit.subset_error / TARGET_ERROR) ** 2
        if table.count == most or hopeless or (excess <= 1 and not fit.problems):
            return fit
        # The variance goes as 1 / count - 1 / total.
        needed = 1 / ((1 / table.count - 1 / total) / max(excess, 1) + 1 / total)
        needed = 4 * table.count if fit.problems else max(1.1 * needed, 1.5 * table.count)
        wanted = BATCH * math.ceil(min(needed, 8 * table.count) / BATCH)


def _without_memory(table: DrawTable, template: str, in_fit: Sequence[bool] | None) -> np.ndarray:
    """The draws' log weights under the population alone.

    A sampler that had the memory found each draw L more often by r(L), its memory likelihood
    integrated over the memory's prior. That is divided out here, so that F counts once.
    """
    weights = table.draws.subset(table.count).weights * table.possible
    with np.errstate(divide="ignore"):
        own = np.log(weights / weights.sum())
    events = [each for i, each in enumerate(table.events[template]) if in_fit is None or in_fit[i]]
    if table.sampled is None or not events:
        return own
    grid, possible = DrawGrid(events, own, *table.sampled), table.possible
    # The grid covers only where the weighted draws have mass, so r is known better at each round.
    for _ in range(_ROUNDS):
        found = Conditionals(grid, grid.posterior()).draw_probabilities
        new = own.copy()
        new[possible] += grid.log_weights[possible] - np.log(found[possible] + 1e-300)
        new -= np.logaddexp.reduce(new)
        change = np.ptp(new[possible] - grid.log_weights[possible])
        grid.log_weights = new
        if change < _SETTLED:
            break
    return grid.log_weights
