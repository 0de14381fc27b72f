"""Which analyses a label names, which stands for its event, and its memory."""

import re
from collections.abc import Sequence

import pandas as pd

from ...core.amplitude import LOG_WEIGHT, MEAN, STD
from ...core.columns import checked_memory
from ...core.errors import InputError
from .analysis import Analysis

REWEIGHT_ADVICE = "Run bilby_memory_reweight on it first, or leave it out with --ignore."

# The paper's order. Any other model follows, and Mixed comes last.
_ORDER = ("nrsur7dq4", "seobnrv5phm", "seobnrv4phm", "xo4a", "xphm.?(spintaylor|st)", "xphm")


def is_reweighted(analysis: Analysis) -> bool:
    return MEAN in analysis.columns and STD in analysis.columns


def memory_columns(analysis: Analysis, also: Sequence[str] = ()) -> pd.DataFrame:
    """The checked memory columns, and those of ``also`` that the file has."""
    if not is_reweighted(analysis):
        raise InputError(f"{analysis.name} has no columns {MEAN} and {STD}. {REWEIGHT_ADVICE}")
    names = [MEAN, STD, *(name for name in (LOG_WEIGHT, *also) if name in analysis.columns)]
    samples = analysis.read(names)
    try:
        samples = samples.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{analysis.name}: {', '.join(names)} must hold numbers.") from error
    checked_memory(samples, analysis.name)
    return samples


def labelled_analyses(analyses: Sequence[Analysis], labels: Sequence[str]) -> list[Analysis]:
    """The analyses that any of the labels names; all of them if no label is given."""
    found = [each for each in analyses if not labels or any(map(each.is_called, labels))]
    if not found:
        has = ", ".join(each.label or each.approximant or "no waveform model" for each in analyses)
        raise InputError(
            f"{analyses[0].path} has no label {' or '.join(labels)}; it has {has}. Add to "
            "--label, or leave the file out."
        )
    return found


def ranked_analyses(analyses: Sequence[Analysis], labels: Sequence[str]) -> list[Analysis]:
    """The analyses that have the memory columns, with the one to use first."""
    ranked = [each for each in analyses if is_reweighted(each)]
    if not ranked:
        raise InputError(f"{analyses[0].path} has no columns {MEAN} and {STD}. {REWEIGHT_ADVICE}")
    if len(ranked) > 1:
        ranked.sort(key=_rank)
    if not labels:
        return ranked
    named = labelled_analyses(analyses, labels)
    best = next(label for label in labels if any(each.is_called(label) for each in named))
    chosen = next((each for each in ranked if each.is_called(best)), None)
    if chosen is None:
        raise InputError(
            f"{analyses[0].path} [{best}] has no columns {MEAN} and {STD}. Reweight that label, or "
            f"give --label one of: {', '.join(str(each.label) for each in ranked)}."
        )
    return [chosen, *(each for each in ranked if each is not chosen)]


def _rank(analysis: Analysis) -> tuple[bool, int, bool, str]:
    label = str(analysis.label).lower()
    place = _place(label)
    if place == len(_ORDER):
        place = _place(str(analysis.approximant).lower())
    return analysis.is_mixed, place, "lowspin" in label, label


def _place(text: str) -> int:
    return next((i for i, model in enumerate(_ORDER) if re.search(model, text)), len(_ORDER))
