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
    r"""A signal model that is linear in the amplitude A.

    .. math::

        h_{\rm total} = h + h_{\rm known} + A \, h_{\rm shape}

    h is the run's own waveform. Pass a template as ``template=`` to `add_memory`, `reweight_file`
    or `memory_polarizations`; a fit then needs only its name. For ``npool`` above 1, define its
    functions at the top level of a module, so that they can be pickled.

    Parameters
    ----------
    name : str
        The prefix of its columns, as in ``NAME_memory_amplitude_mean``: lower-case letters, digits
        and underscores.
    shape : callable
        Takes a sample's `Signal`, and returns ``{"plus", "cross"}`` on ``signal.frequencies``.
    known : callable, optional
        The same, for a term that the run's waveform lacks and that does not scale with A. It may
        return None for a sample that needs no such term.
    """

    name: str
    shape: Shape
    known: Callable[[Signal], Polarizations | None] | None = None

    def terms(self, signal: Signal) -> tuple[Polarizations, Polarizations | None]:
        """Evaluate the template for one sample.

        Parameters
        ----------
        signal : Signal
            The sample's waveform and memory.

        Returns
        -------
        shape : dict
            ``{"plus", "cross"}`` of the term that A multiplies.
        known : dict or None
            The same for the known term, if there is one.
        """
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
    """General relativity's memory: the shape of the templates ``paper`` and ``completed``.

    Parameters
    ----------
    signal : Signal
        One sample's waveform and memory.

    Returns
    -------
    dict
        ``{"plus", "cross"}`` on ``signal.frequencies``.
    """
    return signal.memory


def missing_ringdown(signal: Signal) -> Polarizations | None:
    """The known term of the template ``completed``: see `ringdown_polarizations`.

    Parameters
    ----------
    signal : Signal
        One sample's waveform and memory.

    Returns
    -------
    dict or None
        ``{"plus", "cross"}`` of the (2, 0) ringdown, or None if the run's waveform has it already.
    """
    if signal.has_ringdown:
        return None
    return axisymmetric_ringdown(signal.emission, signal.binary, signal.settings, signal.sign)


def step(signal: Signal) -> Polarizations:
    r"""The shape of the template ``step``: the whole final memory, arriving at one instant.

    .. math::

        \tilde h(f) = \Delta h \, \frac{e^{-2 \pi i f t_0}}{2 \pi i f}

    :math:`\Delta h` is counted from the infinite past, and :math:`t_0` is the time of peak
    luminosity.

    Parameters
    ----------
    signal : Signal
        One sample's waveform and memory.

    Returns
    -------
    dict
        ``{"plus", "cross"}`` on ``signal.frequencies``.
    """
    band, final = signal.settings.band, final_memory(signal)
    turn = 2j * np.pi * signal.frequencies[band]
    unit_step = np.zeros(len(signal.frequencies), dtype=complex)
    unit_step[band] = np.exp(-turn * find_merger(signal.emission).time) / turn
    return {"plus": final.real * unit_step, "cross": -final.imag * unit_step}


def averaged(signal: Signal, masses: float = AVERAGED_MASSES) -> Polarizations:
    r"""The shape of the template ``averaged``: the memory of the time-averaged flux.

    As in Isaacson's averaging, the flux is replaced by its running mean over a time T:

    .. math::

        \tilde h(f) = \tilde h_{\rm mem}(f) \, \frac{\sin \pi f T}{\pi f T}

    Parameters
    ----------
    signal : Signal
        One sample's waveform and memory.
    masses : float
        T, in units of the detector-frame total mass.

    Returns
    -------
    dict
        ``{"plus", "cross"}`` on ``signal.frequencies``.
    """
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
    """``paper`` and ``completed``, which are always written, and then those given."""
    return [as_template(each) for each in named_templates(given).values()]


def without_ringdown(templates: Iterable[Template]) -> list[Template]:
    """The same templates, for simulated data that lack the (2, 0) ringdown."""
    return [
        replace(template, known=None) if template.known is missing_ringdown else template
        for template in templates
    ]
