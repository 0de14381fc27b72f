"""Templates: the shapes whose amplitude A is measured. Each gets three columns of its own."""

import functools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from ..core.columns import PAPER, named_templates, template_name
from ..core.errors import InputError
from .accumulated import final_memory
from .emission import Signal
from .merger import find_merger
from .ringdown import axisymmetric_ringdown
from .settings import Polarizations

Shape: TypeAlias = Callable[[Signal], Polarizations]

# The window of the template ``averaged``: about one wave period at the last stable orbit.
AVERAGED_MASSES = 50


@dataclass(frozen=True)
class Template:
    """A signal that is linear in A: ``h + known + A * shape``, where h is the run's waveform.

    Parameters
    ----------
    name : str
        Goes in front of the names of its columns, as in ``NAME_memory_amplitude_mean``.
    shape : callable
        Takes a sample's ``Signal`` and returns ``{"plus", "cross"}`` on ``signal.frequencies``.
    known : callable, optional
        Likewise, for a term that the run's waveform lacks and that does not scale with A. It
        may return None for a sample that needs no such term.
    """

    name: str
    shape: Shape
    known: Callable[[Signal], Polarizations | None] | None = None

    def terms(self, signal: Signal) -> tuple[Polarizations, Polarizations | None]:
        """The shape and the known term of one sample."""
        shape = self._checked(self.shape(signal), signal)
        known = self.known(signal) if self.known else None
        return shape, None if known is None else self._checked(known, signal)

    def _checked(self, wave: Any, signal: Signal) -> Polarizations:
        arrays = [wave.get(key) for key in ("plus", "cross")] if isinstance(wave, dict) else [None]
        if any(getattr(array, "shape", None) != signal.frequencies.shape for array in arrays):
            raise InputError(
                f"The template {self.name} must return a dict of 'plus' and 'cross', each an "
                f"array on the signal's {len(signal.frequencies)} frequencies."
            )
        return wave


def memory(signal: Signal) -> Polarizations:
    """General relativity's null memory, as in the paper."""
    return signal.memory


def missing_ringdown(signal: Signal) -> Polarizations | None:
    """The (2, 0) ringdown, or None if the run's waveform has it already."""
    if signal.has_ringdown:
        return None
    return axisymmetric_ringdown(signal.emission, signal.binary, signal.settings, signal.sign)


def step(signal: Signal) -> Polarizations:
    """The whole final memory, all at once at the peak of the luminosity."""
    band, final = signal.settings.band, final_memory(signal)
    turn = 2j * np.pi * signal.frequencies[band]
    unit_step = np.zeros(len(signal.frequencies), dtype=complex)
    unit_step[band] = np.exp(-turn * find_merger(signal.emission).time) / turn
    return {"plus": final.real * unit_step, "cross": -final.imag * unit_step}


def averaged(signal: Signal, masses: float = AVERAGED_MASSES) -> Polarizations:
    """The memory of the flux's running mean over this many total masses, after Isaacson."""
    smoothing = np.sinc(masses * signal.binary.mass_seconds * signal.frequencies)
    return {name: smoothing * wave for name, wave in signal.memory.items()}


BUILT_IN = {
    template.name: template
    for template in [
        Template(PAPER, memory),
        Template("completed", memory, missing_ringdown),
        Template("step", step),
        Template("averaged", averaged),
    ]
}


@functools.cache
def _built_in(name: str) -> Template | None:
    if window := re.fullmatch(r"averaged_([1-9][0-9]{0,3})", name):
        return Template(name, functools.partial(averaged, masses=int(window[1])))
    return BUILT_IN.get(name)


def as_template(given: str | Template | Shape) -> Template:
    """The template of this name or function."""
    name = template_name(given)
    if ours := _built_in(name):
        if given not in (name, ours, ours.shape):
            raise InputError(f"The template {name} is one of ours. Give yours another name.")
        return ours
    if isinstance(given, str):
        raise InputError(
            f"There is no template {name}: ours are {', '.join(BUILT_IN)}, and averaged_N for "
            "a window of N = 1 to 9999 masses. To make, or make again, the columns of your own, "
            "pass it as template= in Python."
        )
    return given if isinstance(given, Template) else Template(name, given)


def as_templates(given: Any) -> list[Template]:
    """The templates that are always written, then the one given or each in a list."""
    return [as_template(each) for each in named_templates(given).values()]


def without_ringdown(templates: Iterable[Template]) -> list[Template]:
    """The same templates, for simulated data that lack the (2, 0) ringdown."""
    return [
        replace(template, known=None) if template.known is missing_ringdown else template
        for template in templates
    ]
