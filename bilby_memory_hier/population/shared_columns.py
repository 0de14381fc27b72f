"""Give every event the same memory columns, which gwpopulation needs to join their samples."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..core.amplitude import COLUMNS, LOG_WEIGHT, MEAN, STD, plain_log_weight
from ..core.columns import COMPLETED, PAPER, offset_column, template_columns
from ..core.importance import log_mean_weight
from ..core.terms import MemoryTerms, event_terms
from ..core.weights import OWN_LOG_WEIGHT, checked_log_weights

Columns = dict[str, np.ndarray]

# A logarithm that is zero but for floating-point error.
_NEGLIGIBLE = 1e-9


def memory_values(table: Any, templates: Iterable[str], where: str) -> Columns:
    """One event's ``log_weight`` and, for each template, its three columns and an offset.

    The offset is a constant that is subtracted from log w. It makes the event's likelihood 1 at
    ``mu_memory = sigma_memory = 0``, even when its rows are pooled with other events'.
    """
    own = checked_log_weights(table, where)
    own = _constant(0.0, table[MEAN]) if own is None else own - log_mean_weight(own)
    columns = {OWN_LOG_WEIGHT: own}
    for template in templates:
        columns |= _template_values(table, template, event_terms(table, template, where), own)
    return columns


def share_columns(events: Sequence[Columns], with_log_w: bool = False) -> list[str]:
    """Give each event every column that any has, and return the names of those worth keeping.

    ``completed`` is filled from the paper's columns, and any other missing template with NaN.

    Weights and offsets that are zero in every event are not worth keeping.
    """
    names = {name for event in events for name in event}
    completed = (*template_columns(COMPLETED), offset_column(COMPLETED))
    fallback = dict(zip(completed, (*COLUMNS, offset_column(PAPER)), strict=True))
    if with_log_w or completed[0] in names:
        names.add(LOG_WEIGHT)
    for event in events:
        if LOG_WEIGHT in names and LOG_WEIGHT not in event:
            event[LOG_WEIGHT] = plain_log_weight(event[MEAN], event[STD])
        for name in names - set(event):
            missing = _constant(np.nan, event[MEAN])
            event[name] = event[fallback[name]] if name in fallback else missing
    zeros = {
        name
        for name in names
        if name == OWN_LOG_WEIGHT or name.endswith(offset_column(PAPER))
        if not any((np.abs(event[name]) > _NEGLIGIBLE).any() for event in events)
    }
    return [*(name for name in COLUMNS if name in names), *sorted(names - zeros - set(COLUMNS))]


def _template_values(table: Any, template: str, terms: MemoryTerms, own: np.ndarray) -> Columns:
    """One template's columns, and the offset with which they reproduce the normalised ``terms``."""
    names = [name for name in template_columns(template) if name in table]
    mean, std, *log_w = (np.asarray(table[name], dtype=float) for name in names)
    used = terms.log_weight > -np.inf
    offset = (own[used] - terms.log_weight[used]).mean()
    if log_w:
        plain = plain_log_weight(mean, std)
        shifts = (log_w[0] - plain - terms.log_excess)[used]
        if terms.log_excess.any() or np.ptp(shifts) < _NEGLIGIBLE:
            offset += shifts.mean()
        else:  # log w is Eq. 16 but for rounding, so restore its lost digits.
            log_w = [np.where(np.isnan(log_w[0]), np.nan, plain)]
    columns = dict(zip(names, (mean, std, *log_w), strict=True))
    return columns | {offset_column(template): _constant(offset, mean)}


def _constant(value: float, like: Any) -> np.ndarray:
    """A constant column that uses no storage."""
    return np.broadcast_to(value, len(like))
