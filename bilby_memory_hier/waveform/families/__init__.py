"""The families of waveform models, one file each, and the look-up from a model's name."""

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
    """Add support for waveform models, or replace the family that handles them.

    This also works as a class decorator. To reach the commands as well, give your package an entry
    point in the group ``bilby_memory_hier.families``, named for the approximant.

    Parameters
    ----------
    family : type
        A subclass of `FrequencyDomainFamily` or `TimeDomainFamily` that lists its models in
        ``approximants``.

    Returns
    -------
    type
        The same family.
    """
    _FAMILY_OF.update(dict.fromkeys(family.approximants, family))
    return family


def family_of(approximant: str) -> type[Family]:
    """A model's family: a registered one, else a plug-in's, else one that projects LAL's."""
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
