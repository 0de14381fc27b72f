"""Recognise labels made by RIFT, whose times and phases give no waveform that fits the data."""

import re

from ...core.errors import InputError
from .analysis import Analysis

# RIFT's importance-sampling prior, proposal and effective sample size.
_OWN_COLUMNS = {"p", "ps", "neff"}


def is_rift(analysis: Analysis, by_name: bool = True) -> bool:
    """Whether a label's configuration or columns show that RIFT made it.

    GWTC-2.1 and GWTC-3 have neither. With ``by_name``, a label counts too if it is named after
    SEOBNRv4PHM or RIFT, and lacks all that bilby and LALInference store.
    """
    if analysis.label is None or analysis.is_mixed:
        return False
    sections = analysis.config_sections
    engine = str(sections.get("analysis", {}).get("engine"))
    if "rift-pseudo-pipe" in sections or "rift" in engine.lower():
        return True
    if _OWN_COLUMNS.issubset(analysis.columns):
        return True
    # bilby records itself, and both it and LALInference store each detector's SNR in the data.
    has_snrs = any(re.match(r"[A-Z]\w*_matched_filter", column) for column in analysis.columns)
    if not by_name or has_snrs or analysis.likelihood or "sampler" in analysis.config:
        return False
    names = f"{analysis.label} {analysis.approximant}"
    return bool(re.search(r"(?i)seobnrv4phm|(?<![a-z])rift", names))


def refuse_rift(analysis: Analysis, by_name: bool = True) -> None:
    if is_rift(analysis, by_name):
        raise InputError(
            f"{analysis.name}: this label comes from RIFT. Its times and phases are not those of "
            "a waveform that fits the data, so it has no memory, under any option. Use another."
        )
