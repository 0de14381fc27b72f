"""Templates: the shapes whose amplitude A is measured. Each gets three columns of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..core.columns import PAPER, named_templates
from ..core.errors import InputError
from .emission import Signal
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
        Likewise, for a term that the run's waveform lacks and that does not scale with A.
    """

    name: str
    shape: Shape
    known: Shape | None = None

    def terms(self, signal: Signal) -> tuple[Polarizations, Polarizations | None]:
        """The shape and the known term of one sample."""
        shape = self._checked(self.shape(signal), signal)
        return shape, self.known and self._checked(self.known(signal), signal)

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


BUILT_IN = {template.name: template for template in [Template(PAPER, memory)]}


def as_templates(given: Any) -> list[Template]:
    """The paper's template, then those given: a name, a Template, a function, or a list of them."""
    templates = []
    for name, each in named_templates(given).items():
        if isinstance(each, str) and name not in BUILT_IN:
            raise InputError(
                f"There is no template {name}: ours are {', '.join(BUILT_IN)}. To make, or make "
                "again, the columns of your own, pass it as template= in Python."
            )
        if name in BUILT_IN and each not in (name, BUILT_IN[name]):
            raise InputError(f"The template {name} is one of ours. Give yours another name.")
        own = each if isinstance(each, Template) else Template(name, each)
        templates.append(BUILT_IN.get(name, own))
    return templates
