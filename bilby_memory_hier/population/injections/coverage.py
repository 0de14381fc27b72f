"""Whether the found injections reach where the events are.

Beyond them the selection function is zero, so a fit would put sources there at no cost.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ...core.arrays import on_host
from ...core.errors import InputError
from ...core.weights import checked_log_weights
from ..event_samples import event_name
from ..sampling_priors.conversion import VARIABLES

# Where injections are sparse, the true range extends past the last one found. So each end is
# widened by the span of this many outermost injections, which is nearly zero at a sharp edge.
_OUTERMOST = 10
# An event is refused if this share of its weight is outside the range. It may straddle an edge, as
# GW190521 does at GWTC-3's 100 solar masses.
_ALL_BEYOND = 0.95
# At most this share of the events, or two if that is more, may lie mostly outside the range.
_MOSTLY_BEYOND = 0.2


def check_coverage(
    posteriors: Sequence[Any], injections: Mapping[str, Any], variables: Iterable[str] | None = None
) -> None:
    """Raise an InputError that names a variable in which events lie beyond the injections.

    Parameters
    ----------
    posteriors, injections
        As `load_posteriors` and `load_injections` return them.
    variables
        Those that the population model reads. By default, all that both sides have.
    """
    tables = [injections, *posteriors]
    wanted = VARIABLES if variables is None else variables
    names = [name for name in wanted if all(name in table for table in tables)]
    if {"mass_1", "mass_ratio"} <= set(names) and "mass_2" not in names:
        names.append("mass_2")
    events = [event_name(posterior, index) for index, posterior in enumerate(posteriors)]
    log_weights = map(checked_log_weights, posteriors, events)
    weights = [None if logs is None else np.exp(logs) for logs in log_weights]
    for name in names:
        found = _column(injections, name)
        found = found[np.isfinite(found)]
        if len(found) <= 2 * _OUTERMOST:  # Too few to show an edge, or to pass any other check.
            continue
        low, high = _reach(found)
        shares = np.array(
            [
                np.average((values < low) | (values > high), weights=own)
                for values, own in zip((_column(p, name) for p in posteriors), weights, strict=True)
            ]
        )
        beyond = np.flatnonzero(shares > 0.5)
        if (shares > _ALL_BEYOND).any() or len(beyond) > max(2, _MOSTLY_BEYOND * len(events)):
            listed = sorted(events[index] for index in beyond)
            raise InputError(
                f"The injections do not cover the events in {name}. The found ones run from "
                f"{found.min():.3g} to {found.max():.3g}, and {len(beyond)} of {len(events)} "
                f"events lie mostly outside that: {', '.join(listed[:5])}"
                f"{' and others' if listed[5:] else ''}. Give injections that reach further, or "
                "leave out an event that is not of this population, with --ignore."
            )


def _column(table: Any, name: str) -> np.ndarray:
    if name == "mass_2" and name not in table:
        return _column(table, "mass_1") * _column(table, "mass_ratio")
    return np.asarray(on_host(table[name]), dtype=float).ravel()


def _reach(values: np.ndarray) -> tuple[float, float]:
    """The range of the values, widened at each end by the span of the outermost."""
    ordered = np.partition(values, [0, _OUTERMOST, -1 - _OUTERMOST, -1])
    return 2 * ordered[0] - ordered[_OUTERMOST], 2 * ordered[-1] - ordered[-1 - _OUTERMOST]
