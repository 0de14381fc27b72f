"""The columns of a table of samples: their names, and the check that every reader makes."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from .amplitude import COLUMNS, MAX_FAILED_FRACTION, MEAN, STD
from .errors import InputError

# The population's variables, under gwpopulation's names. mass_1 is in the source frame.
SOURCE_COLUMNS = ("mass_1", "mass_ratio", "redshift", "a_1", "a_2", "cos_tilt_1", "cos_tilt_2")

PAPER = "paper"
# log F holds the square of the SNR, so beyond this its rounding error nears 1e-4.
_MAX_SNR = 1e6


def template_columns(template: str) -> tuple[str, ...]:
    """A template's mu, sigma and log w: the paper's columns, with its name in front."""
    return COLUMNS if template == PAPER else tuple(f"{template}_{name}" for name in COLUMNS)


def named_templates(given: Any) -> dict[str, Any]:
    """The paper's template, then those given: a name, a Template, a function, or a list of them."""
    named = {PAPER: PAPER}
    for each in given if isinstance(given, list | tuple) else [given]:
        name = template_name(each)
        if named.setdefault(name, each) != each:
            raise InputError(f"Two templates are called {name}. Give yours another name.")
    return named


def template_name(template: Any) -> str:
    name = getattr(template, "name", getattr(template, "__name__", template))
    if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_]*", name)):
        raise InputError(
            f"A template's name begins its columns' names, so {name!r} will not do. Use lower-case "
            "letters, digits and underscores, as in Template('my_shape', function)."
        )
    return name


def templates_in(columns: Iterable[str]) -> list[str]:
    """The templates that have a column for mu."""
    means = (name for name in columns if name == MEAN or name.endswith(f"_{MEAN}"))
    return [PAPER if name == MEAN else name.removesuffix(f"_{MEAN}") for name in means]


def checked_memory(table: Any, event: str) -> tuple[np.ndarray, np.ndarray]:
    """mu and sigma from a DataFrame or a dict of arrays. Both are NaN where the waveform failed."""
    if not hasattr(table, "keys"):
        raise InputError(
            f"{event} is a {type(table).__name__}, not a table. "
            "Read files with load_posteriors, and take .posterior of a bilby result."
        )
    for column in (MEAN, STD):
        if column not in table:
            raise InputError(f"{event} has no column {column}. Run bilby_memory_reweight on it.")
    try:
        both = np.array([table[MEAN], table[STD]], dtype=float).reshape(2, -1)
    except (TypeError, ValueError) as error:
        raise InputError(f"{event}: {MEAN} and {STD} must hold numbers, equally many.") from error
    if not both.size:
        raise InputError(f"{event} has no samples.")
    failed = np.isnan(both).any(axis=0)
    both[:, failed] = np.nan
    mean, std = both
    for bad, rule in (
        (np.isinf(both).any(axis=0) | (std <= 0), ". Both must be finite, and the second positive"),
        (
            np.maximum(1, np.abs(mean)) > _MAX_SNR * std,
            f", a memory SNR above the limit of {_MAX_SNR:g}. Check the columns' order and units",
        ),
    ):
        for row in np.flatnonzero(bad)[:1]:
            raise InputError(
                f"{event}: sample {row} has {MEAN} = {mean[row]:g} and {STD} = {std[row]:g}{rule}."
            )
    if failed.mean() > MAX_FAILED_FRACTION:
        raise InputError(
            f"{event}: the waveform failed (NaN) for {failed.sum()} of {len(failed)} samples, more "
            f"than {MAX_FAILED_FRACTION:.0%}. Check the waveform model and its arguments."
        )
    return mean, std
