"""Posteriors and injections in gwpopulation's forms, checked and made ready for the likelihood."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ...core.arrays import on_host
from ...core.columns import COMPLETED, SOURCE_COLUMNS
from ...core.errors import InputError
from ...core.joint.estimate import Thresholds
from ...core.joint.features import SUPPORT, in_support, paper_features
from ...core.joint.problem import MEMORY_ROWS, Columns, Prepared, Problem, prepare
from ..event_samples import catalog_terms, event_metadata, event_name

# A DataFrame, or a dict of arrays.
Table = Any


def event_names(posteriors: Sequence[Table]) -> list[str]:
    if not len(posteriors):
        raise InputError("There are no events to fit.")
    return [event_name(posterior, index) for index, posterior in enumerate(posteriors)]


def read_columns(table: Table, names: Sequence[str], where: str) -> dict[str, np.ndarray]:
    missing = [name for name in names if name not in table]
    if missing:
        if unknown_prior := event_metadata(table).get("prior_problem"):
            raise InputError(unknown_prior)
        raise InputError(f"{where} has no column {', '.join(missing)}.")
    columns = {name: np.asarray(on_host(table[name]), dtype=float) for name in names}
    shapes = {column.shape for column in columns.values()}
    if len(shapes) > 1 or len(shape := shapes.pop()) != 1:
        raise InputError(f"{where}: {', '.join(names)} must be flat arrays of one length.")
    if shape == (0,):
        raise InputError(f"{where}: there are no samples.")
    return columns


def _refuse(bad: np.ndarray, values: np.ndarray, name: str, where: str, need: str) -> None:
    if bad.any():
        row = int(np.argmax(bad))
        raise InputError(f"{where}: row {row} has {name} = {values[row]}. It must be {need}.")


def log_prior(table: Table, where: str, needed: np.ndarray | bool = True) -> np.ndarray:
    """The log of the sampling prior, from ``ln_prior`` if there is one, as in gwpopulation."""
    name = "ln_prior" if "ln_prior" in table else "prior"
    values = read_columns(table, [name], where)[name]
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = values if name == "ln_prior" else np.log(values)
    _refuse(~np.isfinite(logs) & needed, values, name, where, "a finite, positive density")
    return logs


def thresholds(n_events: int, event: float | None, selection: float | None) -> Thresholds:
    """The penalties' thresholds on effective samples: the paper's N and 4 N, unless given."""
    chosen = Thresholds(
        float(n_events if event is None else event),
        float(4 * n_events if selection is None else selection),
    )
    for name, value in chosen._asdict().items():
        if not 0 <= value < math.inf:
            raise InputError(f"The {name} threshold must be 0 or more, not {value}.")
    return chosen


def outside_support(where: str, share: float, support: str) -> str:
    return (
        f"{where}: {share:.0%} of the samples lie outside the population model's support "
        f"({support}). Leave out an event that is not of this population, with --ignore."
    )


def _inside(
    table: Table, where: str, variables: Sequence[str] | None, counted: np.ndarray | bool = True
) -> np.ndarray:
    """The rows to sum over: those that count and, for the paper's population, lie within it."""
    columns = read_columns(table, variables or SOURCE_COLUMNS, where)
    for name, values in columns.items():
        _refuse(~np.isfinite(values) & counted, values, name, where, "a finite number")
    inside = counted & (np.ones(len(values), bool) if variables else in_support(columns))
    if not inside.any():
        raise InputError(outside_support(where, 1.0, SUPPORT))
    return inside


def _samples(
    table: Table, where: str, variables: Sequence[str] | None, inside: np.ndarray
) -> dict[str, np.ndarray]:
    prior = "ln_prior" if "ln_prior" in table else "prior"
    columns = read_columns(table, [*(variables or SOURCE_COLUMNS), prior], where)
    del columns[prior]
    return columns | {"log_fixed": -log_prior(table, where, inside)}


def mass_first(variables: Sequence[str]) -> list[str]:
    """Put ``mass_1`` first, since thinning is stratified along the first variable."""
    return sorted(variables, key=lambda name: name != "mass_1")


def _features_of(variables: Sequence[str] | None) -> Callable[[Columns], Sequence[np.ndarray]]:
    if variables is None:
        return paper_features
    return lambda samples: [samples[name] for name in ("log_fixed", *variables)]


def prepared_events(
    posteriors: Sequence[Table], template: Any, variables: Sequence[str] | None = None
) -> tuple[Prepared, np.ndarray]:
    """The events' samples, and how many of each have a weight W above zero.

    ``variables`` are the columns that the population reads, or None for the paper's kernels.
    """
    names, terms = event_names(posteriors), list(catalog_terms(posteriors, template))
    counted = [each.log_weight > -np.inf for each in terms]
    inside = [
        _inside(table, name, variables, mask)
        for table, name, mask in zip(posteriors, names, counted, strict=True)
    ]

    def events() -> Iterator[Columns]:
        for index, table in enumerate(posteriors):
            samples, own = _samples(table, names[index], variables, inside[index]), terms.pop(0)
            # W then has mean 1 over the rows that count, as if the others were not there.
            with np.errstate(invalid="ignore"):
                samples["log_fixed"] += own.log_weight + math.log(counted[index].mean())
            yield samples | {name: getattr(own, name) for name in MEMORY_ROWS}

    counts = np.array([mask.sum() for mask in counted], dtype=float)
    return prepare(events(), inside, _features_of(variables)), counts


def _generated(injections: Mapping[str, Any], found: int) -> float:
    if "total_generated" not in injections:
        raise InputError("The injections lack total_generated, the number that were drawn.")
    generated = float(injections["total_generated"])
    if not found <= generated < math.inf:
        raise InputError(
            f"The injections have total_generated = {generated:g}, but {found} were found. "
            "It must count every injection drawn, found or not."
        )
    return generated


def joint_problem(
    posteriors: Sequence[Table],
    injections: Mapping[str, Any],
    event_threshold: float | None = None,
    selection_threshold: float | None = None,
    *,
    template: Any = COMPLETED,
    variables: Sequence[str] | None = None,
) -> Problem:
    """Lay out the events and injections for the likelihood, in ``variables`` if given."""
    limits = thresholds(len(event_names(posteriors)), event_threshold, selection_threshold)
    events, counts = prepared_events(posteriors, template, variables)
    inside = _inside(injections, "The injections", variables)
    found = _samples(injections, "The injections", variables, inside)
    generated = _generated(injections, len(inside))
    return Problem(
        events, counts, prepare([found], [inside], _features_of(variables)), generated, limits
    )
