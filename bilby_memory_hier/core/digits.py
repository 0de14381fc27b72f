"""Numbers as text, with only the digits that are known; and counts and lists of names."""

import math
from collections.abc import Sequence

from .quadrature.posterior import Interval, half_width

_NAMES_LISTED = 5


def known_places(scale: float, error: float | None = None) -> int:
    """The decimal places for a quantity whose size, or whose interval's half-width, is ``scale``.

    They show ``scale`` to between one and three figures: as many as leave the last digit within
    three units of the truth, given the Monte Carlo ``error``. With no error known, two figures.
    """
    one_figure = -math.floor(math.log10(scale or 1))
    if error is None:
        return one_figure + 1
    known = math.floor(-math.log10(error / 3)) if error else one_figure + 2
    return min(max(known, one_figure), one_figure + 2)


def fixed(value: float, places: int) -> str:
    """Negative places round to tens, hundreds and so on."""
    return f"{round(value, places):z.{max(places, 0)}f}"


def rounded(value: float, figures: int) -> str:
    """So many significant figures, with commas between the thousands. A count stays whole."""
    short = float(f"{value:.{figures}g}")
    places = figures - 1 - math.floor(math.log10(abs(short) or 1))
    return f"{short:,.{0 if isinstance(value, int) else max(places, 0)}f}"


def interval_places(interval: Interval, error: float | None = None) -> int:
    median, places = interval["median"], known_places(half_width(interval), error)
    # Neither side may round to nothing.
    nearer = min(interval["upper"] - median, median - interval["lower"])
    return places + (0 < nearer < 10.0**-places / 2)


def interval_parts(interval: Interval, error: float | None = None) -> tuple[str, str, str]:
    """The median, the distance up to 84% and the distance down to 16%."""
    median, places = interval["median"], interval_places(interval, error)
    values = median, interval["upper"] - median, median - interval["lower"]
    middle, up, down = (fixed(value, places) for value in values)
    return middle, f"+{up}", f"-{down}"


def interval_text(interval: Interval, error: float | None = None) -> str:
    return " ".join(interval_parts(interval, error))


def log_bayes_factor_text(value: float | None, error: float | None) -> str:
    """Down to the error's first digit, and never past four places or three figures."""
    if value is None:
        return "unknown"
    if error is None:
        return fixed(value, min(4, known_places(abs(value) or 1e-4)))
    return fixed(value, min(4, known_places(max(abs(value), error, 1e-4), error)))


def probability_text(probability: float) -> str:
    text = f"{probability:.2f}"
    return {"0.00": "<0.01", "1.00": ">0.99"}.get(text, text)


def count_text(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def names_text(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_LISTED
    return ", ".join(sorted(names)[:_NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")
