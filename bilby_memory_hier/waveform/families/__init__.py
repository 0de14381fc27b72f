"""One file for each way of getting a model's modes, and the register of them."""

from importlib.metadata import entry_points

from ..family import Family
from ..lal_versions import ModelChange
from ..settings import WaveformSettings
from .aligned import Aligned
from .lal_time_domain import LalTimeDomain
from .phenom_x import PhenomX
from .projection import projection_family
from .seobnr_v5 import SeobnrV5
from .surrogate import Surrogate

ENTRY_POINTS = "bilby_memory_hier.families"

_FAMILY_OF: dict[str, type[Family]] = {}


def register_family(family: type[Family]) -> type[Family]:
    """Use a family for the models that it lists, in place of any other. It can decorate the class.

    A package can do so for every command with an entry point, named for the approximant, in the
    group ``bilby_memory_hier.families``.

    Parameters
    ----------
    family : type
        A subclass of ``FrequencyDomainFamily`` or ``TimeDomainFamily`` that sets ``approximants``.

    Returns
    -------
    type
        The family.
    """
    _FAMILY_OF.update(dict.fromkeys(family.approximants, family))
    return family


def family_of(approximant: str) -> type[Family]:
    """A registered family, else an installed package's, else the projection of a LAL model."""
    if approximant not in _FAMILY_OF:
        plugins = entry_points(group=ENTRY_POINTS, name=approximant)
        _FAMILY_OF[approximant] = (
            plugins[approximant].load() if plugins else projection_family(approximant)
        )
    return _FAMILY_OF[approximant]


def model_change(settings: WaveformSettings, recorded: str | None) -> ModelChange | None:
    """The known change to a run's model between its version of LAL and the installed one.

    Parameters
    ----------
    settings : WaveformSettings
        The run's model and its arguments.
    recorded : str or None
        The version of lalsimulation that the run recorded, such as ``"6.1.0"``.

    Returns
    -------
    ModelChange or None
        The largest change between the two. None if there is none, or the version is unknown.
    """
    changes = family_of(settings.approximant)(settings).changes
    crossed = [change for change in changes if change.separates(recorded or "")]
    return max(crossed, key=lambda change: change.rms, default=None)


for _family in (PhenomX, Aligned, LalTimeDomain, SeobnrV5, Surrogate):
    register_family(_family)
