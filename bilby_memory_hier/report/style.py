"""What all figures share: a journal's column width, fonts that suit it, and colours."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec

import matplotlib
from matplotlib.figure import Figure

_Arguments = ParamSpec("_Arguments")

# Of Physical Review, in inches. The AAS journals' columns are 4% wider.
COLUMN_WIDTH = 3.375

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
    "font.size": 8,
    "axes.edgecolor": "#444444",
    "axes.formatter.limits": (-4, 5),
    "axes.formatter.min_exponent": 4,
    "axes.formatter.useoffset": False,
    "axes.labelpad": 2,
    "axes.linewidth": 0.6,
    "figure.constrained_layout.use": True,
    "legend.borderaxespad": 0.3,
    "legend.columnspacing": 1.0,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.4,
    "legend.labelspacing": 0.3,
    "lines.linewidth": 1.2,
    "pdf.fonttype": 42,
    "savefig.dpi": 300,
    "svg.hashsalt": "memory",
    **{f"{axis}tick.labelsize": 7 for axis in "xy"},
    **{f"{axis}tick.major.{key}": size for axis in "xy" for key, size in [("size", 3), ("pad", 2)]},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
}


@contextlib.contextmanager
def style() -> Iterator[None]:
    """One look for all figures. Importing gwpy or bilby can change it, and even turn LaTeX on."""
    defaults: Any = {
        key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"
    }
    with matplotlib.rc_context(defaults | _SETTINGS):
        yield


def styled(plot: Callable[_Arguments, Figure]) -> Callable[_Arguments, Figure]:
    """Make a figure in this style, which it keeps when the user saves it."""

    @functools.wraps(plot)
    def in_style(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> Figure:
        with style():
            figure = plot(*arguments, **keywords)
            # Ticks are made when they are first drawn, as copies of the first.
            for axes in figure.axes:
                for each in (axes, *axes.child_axes):
                    each.xaxis.get_major_ticks(1)
                    each.yaxis.get_major_ticks(1)
        return figure

    return in_style


def plain_label(text: str, longest: int = 24) -> str:
    """A user's text as a label: short, on one line, and never read as mathematics."""
    text = "".join(character if character.isprintable() else " " for character in text)
    # Names that are alike usually differ at their end.
    half = longest // 2
    shortened = text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}"
    return shortened.replace("$", r"\$")
