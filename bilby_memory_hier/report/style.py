"""One look for all figures, whatever the session's own matplotlib settings."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, ParamSpec

import matplotlib
from matplotlib.figure import Figure

Arguments = ParamSpec("Arguments")

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, PINK, GREEN, RED, SKY, GREY = PALETTE = (
    "#0072b2",
    "#e69f00",
    "#cc79a7",
    "#009e73",
    "#d55e00",
    "#56b4e9",
    "#666666",
)
FIT_COLOURS = {"memory-only": BLUE, "joint": ORANGE, "given": PINK}

_SETTINGS = {
    "font.size": 10.5,
    "axes.edgecolor": "#444444",
    "axes.formatter.useoffset": False,
    "axes.formatter.min_exponent": 4,
    "figure.constrained_layout.use": True,
    "legend.frameon": False,
    "legend.fontsize": 9.5,
    "pdf.fonttype": 42,
    "svg.hashsalt": "memory",
}


def style() -> AbstractContextManager[None]:
    """Importing gwpy or bilby can change the defaults, and even turn LaTeX on."""
    defaults: Any = {
        key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"
    }
    return matplotlib.rc_context(defaults | _SETTINGS)


def styled(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    @functools.wraps(draw)
    def in_style(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Figure:
        with style():
            return draw(*args, **kwargs)

    return in_style


def plain(text: str, longest: int = 30) -> str:
    """A user's text as a label: short, on one line, and never read as mathematics."""
    text = "".join(character if character.isprintable() else " " for character in text)
    shortened = text if len(text) <= longest else f"{text[: longest - 1]}…"
    return shortened.replace("$", r"\$")
