"""One file for each way of getting a model's modes."""

import re

import lalsimulation

from ...core.errors import InputError
from ..family import Family
from ..settings import WaveformSettings
from . import aligned, lal_time_domain, phenom_x, projection, seobnr_v5

_FAMILY_OF: dict[str, type[Family]] = {
    **dict.fromkeys(phenom_x.APPROXIMANTS, phenom_x.PhenomX),
    **dict.fromkeys(aligned.APPROXIMANTS, aligned.Aligned),
    **dict.fromkeys(lal_time_domain.APPROXIMANTS, lal_time_domain.LalTimeDomain),
    **dict.fromkeys(seobnr_v5.APPROXIMANTS, seobnr_v5.SeobnrV5),
}
_INSPIRAL_ONLY = re.compile("Taylor|Pade|Eccentric|EFPE|SpinDominated|PPN|BCV|FindChirp")
_WITH_MATTER = re.compile(r"Tidal|NSBH|TEOB|SEOBNRv\dT")


def family_of(settings: WaveformSettings) -> Family:
    name = settings.approximant
    if name in _FAMILY_OF:
        return _FAMILY_OF[name](settings)
    unsupported = f"The waveform model {name} is not supported"
    if _INSPIRAL_ONLY.search(name):
        raise InputError(f"{unsupported}: it has no merger, which makes most of the memory.")
    if _WITH_MATTER.search(name):
        raise InputError(f"{unsupported}: memory is computed for binary black holes.")
    try:
        code = lalsimulation.GetApproximantFromString(name)
    except RuntimeError:
        code = None
    if code is not None and lalsimulation.SimInspiralImplementedFDApproximants(code):
        return projection.FrequencyDomainProjection(settings)
    if code is not None and lalsimulation.SimInspiralImplementedTDApproximants(code):
        return projection.TimeDomainProjection(settings)
    raise InputError(f"{unsupported}: LAL has no such model. Known: {', '.join(_FAMILY_OF)}, ...")
