"""Templates: the shapes whose amplitude A is measured. Each gets three columns of its own."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from ..core.columns import PAPER, named_templates, template_name
from ..core.errors import InputError
from .emission import Signal
from .ringdown import axisymmetric_ringdown
from .settings import Polarizations

Shape: TypeAlias = Callable[[Signal], Polarizations]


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


BUILT_IN = {
    template.name: template
    for template in [Template(PAPER, memory), Template("completed", memory, missing_ringdown)]
}


def as_template(given: str | Template | Shape) -> Template:
    """The template of this name or function."""
    name = template_name(given)
    if name in BUILT_IN:
        if given not in (name, BUILT_IN[name], BUILT_IN[name].shape):
            raise InputError(f"The template {name} is one of ours. Give yours another name.")
        return BUILT_IN[name]
    if isinstance(given, str):
        raise InputError(
            f"There is no template {name}: ours are {', '.join(BUILT_IN)}. To make, or make "
            "again, the columns of your own, pass it as template= in Python."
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
