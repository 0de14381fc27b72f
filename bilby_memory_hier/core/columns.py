"""The names of the memory columns, and the checks on their values that every reader makes."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from .amplitude import COLUMNS, MAX_FAILED_FRACTION, MEAN
from .errors import InputError

# The population's variables, under gwpopulation's names. mass_1 is in the source frame.
SOURCE_COLUMNS = ("mass_1", "mass_ratio", "redshift", "a_1", "a_2", "cos_tilt_1", "cos_tilt_2")

PAPER = "paper"
COMPLETED = "completed"
# One heavy sample may fail by chance, so the limit on weight is looser than that on rows.
_MAX_FAILED_WEIGHT = 5 * MAX_FAILED_FRACTION
# log F holds the square of the SNR, so beyond this its rounding error nears 1e-4.
_MAX_SNR = 1e6


def template_columns(template: str) -> tuple[str, ...]:
    """A template's mu, sigma and log w: the paper's columns, with its name in front."""
    return COLUMNS if template == PAPER else tuple(f"{template}_{name}" for name in COLUMNS)


def offset_column(template: str) -> str:
    """The column of a constant for each event, which normalises it when taken from log w."""
    return f"{template_columns(template)[2]}_offset"


def named_templates(given: Any) -> dict[str, Any]:
    """Templates by name: paper and completed, and then the one given, or each in a list."""
    named = {PAPER: PAPER, COMPLETED: COMPLETED}
    for each in given if isinstance(given, list | tuple) else [given]:
        name = template_name(each)
        if named.setdefault(name, each) != each:
            raise InputError(f"Two templates are called {name}. Give yours another name.")
    return named


def template_name(template: Any) -> str:
    """The checked name of a template that is given as a name, a Template or a function."""
    name = getattr(template, "name", getattr(template, "__name__", template))
    if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_]*", name)):
        raise InputError(
            f"A template's name begins its columns' names, so {name!r} will not do. Use lower-case "
            "letters, digits and underscores, as in Template('my_shape', function)."
        )
    return name


def is_proxy(template: str) -> bool:
    """Whether this is one of the paper's other proxies, whose A is not 1 in general relativity."""
    return bool(re.fullmatch(r"step|averaged(_[1-9][0-9]{0,3})?", template))


def templates_in(columns: Iterable[str]) -> list[str]:
    """The templates that have a column for mu."""
    means = (name for name in columns if name == MEAN or name.endswith(f"_{MEAN}"))
    return [PAPER if name == MEAN else name.removesuffix(f"_{MEAN}") for name in means]


def memory_arrays(
    table: Any, event: str, template: str = PAPER
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """A template's mu, sigma and log w, from a DataFrame or a dict of arrays.

    All are NaN where the waveform failed. log w is None if the table lacks it.
    """
    if not hasattr(table, "keys"):
        raise InputError(
            f"{event} is a {type(table).__name__}, not a table. "
            "Read files with load_posteriors, and take .posterior of a bilby result."
        )
    names = list(template_columns(template))
    for column in names[:2]:
        if column not in table:
            raise InputError(f"{event} has no column {column}. Run bilby_memory_reweight on it.")
    if names[2] not in table:
        names.pop()
    try:
        values = np.array([table[name] for name in names], dtype=float).reshape(len(names), -1)
    except (TypeError, ValueError) as error:
        raise InputError(f"{event}: {', '.join(names)} must hold numbers, equally many.") from error
    if not values.size:
        raise InputError(f"{event} has no samples.")
    missing = np.isnan(values)
    if missing[2:].all(axis=1).any() and not missing[0].all():
        raise InputError(f"{event}: its column {names[2]} is empty. Reweight the event again.")
    values[:, missing.any(axis=0)] = np.nan
    mean, std = values[:2]
    for bad, rule in (
        (np.isinf(values).any(axis=0) | (std <= 0), ". All must be finite, and the std positive"),
        (
            np.maximum(1, np.abs(mean)) > _MAX_SNR * std,
            f", a memory SNR above the limit of {_MAX_SNR:g}. Check the columns' order and units",
        ),
    ):
        for row in np.flatnonzero(bad)[:1]:
            cells = (f"{name} = {each[row]:g}" for name, each in zip(names, values, strict=True))
            raise InputError(f"{event}: sample {row} has {' and '.join(cells)}{rule}.")
    return mean, std, values[2] if len(names) == 3 else None


def check_failures(failed: np.ndarray, log_weights: np.ndarray | None, where: str) -> None:
    """Refuse an event with so many failed rows that leaving them out could bias it."""
    weights = np.ones(len(failed)) if log_weights is None else np.exp(log_weights)
    if len(weights) != len(failed):
        raise InputError(f"{where} has {len(weights)} weights for {len(failed)} samples.")
    counted = failed[weights > 0]
    share = weights[failed].sum() / weights.sum()
    if counted.mean() > MAX_FAILED_FRACTION:
        amount = f"{counted.sum()} of {len(counted)} samples, more than {MAX_FAILED_FRACTION:.0%}"
    elif share > _MAX_FAILED_WEIGHT:
        amount = f"samples with {share:.0%} of the weight, more than {_MAX_FAILED_WEIGHT:.0%}"
    else:
        return
    raise InputError(
        f"{where}: the waveform failed (NaN) for {amount}. Check the waveform model and its "
        "arguments."
    )
