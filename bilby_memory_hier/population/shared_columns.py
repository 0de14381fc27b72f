"""The same memory columns for every event, as gwpopulation needs to join events end to end."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..core.amplitude import COLUMNS, LOG_WEIGHT, MEAN, STD, plain_log_weight
from ..core.columns import COMPLETED, PAPER, offset_column, template_columns
from ..core.importance import log_mean_weight
from ..core.terms import MemoryTerms, event_terms
from ..core.weights import OWN_LOG_WEIGHT, checked_log_weights

Columns = dict[str, np.ndarray]


def memory_values(table: Any, templates: Iterable[str], where: str) -> Columns:
    """One event's ``log_weight``, and the columns and offset of each of these templates."""
    own = checked_log_weights(table, where)
    own = np.zeros(len(table[MEAN])) if own is None else own - log_mean_weight(own)
    columns = {OWN_LOG_WEIGHT: own}
    for template in templates:
        columns |= _template_values(table, template, event_terms(table, template, where), own)
    return columns


def _template_values(table: Any, template: str, terms: MemoryTerms, own: np.ndarray) -> Columns:
    """A template's three columns and their offset, for one event.

    With the offset, and with ``own`` as log W, the event's likelihood is 1 at (0, 0) even where it
    is evaluated among other events' rows. ``terms`` are the event's, for this template.
    """
    names = template_columns(template)
    mean, std = (np.asarray(table[name], dtype=float) for name in names[:2])
    plain = plain_log_weight(mean, std)
    log_w = np.asarray(table[names[2]], dtype=float) if names[2] in table else plain
    used = terms.log_weight > -np.inf
    scale = (own[used] - terms.log_weight[used]).mean()
    shifts = (log_w - plain - terms.log_excess)[used]
    if not terms.log_excess.any() and np.ptp(shifts) > 1e-9:
        # The terms took log w for a rounded Eq. 16, so restore its lost digits.
        log_w = np.where(np.isnan(log_w), np.nan, plain)
        shifts = np.zeros(1)
    offset = np.full(len(mean), scale + shifts.mean())
    return dict(zip((*names, offset_column(template)), (mean, std, log_w, offset), strict=True))


def share_columns(events: Sequence[Columns], keep_log_w: bool) -> None:
    """Give each event the columns that any has, in one order, and drop those that say nothing.

    ``completed`` is filled from the paper's columns, and any other missing template with NaN.
    """
    names = list(dict.fromkeys(name for event in events for name in event))
    paper = (*COLUMNS, offset_column(PAPER))
    fallback = dict(
        zip((*template_columns(COMPLETED), offset_column(COMPLETED)), paper, strict=True)
    )
    for event in events:
        for name in set(names) - set(event):
            missing = np.full(len(event[MEAN]), np.nan)
            event[name] = event[fallback[name]] if name in fallback else missing
    unused = {
        name
        for name in names
        if name == OWN_LOG_WEIGHT or name.endswith(offset_column(PAPER))
        if not any((np.abs(event[name]) > 1e-9).any() for event in events)
    }
    if not keep_log_w:
        unused.add(LOG_WEIGHT)
    order = sorted(
        set(names) - unused, key=lambda name: ((MEAN, STD, LOG_WEIGHT, name).index(name), name)
    )
    for event in events:
        ordered = {name: event[name] for name in order}
        event.clear()
        event.update(ordered)
