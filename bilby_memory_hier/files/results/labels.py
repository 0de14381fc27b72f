"""Which of a file's analyses stands for its event."""

import re
from collections.abc import Sequence

from ...core.amplitude import MEAN, STD
from ...core.errors import InputError
from .read import Analysis

REWEIGHT_ADVICE = "Run bilby_memory_reweight on it first, or leave it out with --ignore."

# The paper's order. Any other model follows, and Mixed comes last.
_ORDER = ("nrsur7dq4", "seobnrv5phm", "seobnrv4phm", "xo4a", "xphm.?(spintaylor|st)", "xphm")


def is_reweighted(analysis: Analysis) -> bool:
    return MEAN in analysis.columns and STD in analysis.columns


def ranked_analyses(analyses: Sequence[Analysis], labels: Sequence[str]) -> list[Analysis]:
    """The analyses that have the memory columns, with the one to use first."""
    path = analyses[0].path
    ranked = [each for each in analyses if is_reweighted(each)]
    if not ranked:
        raise InputError(f"{path} has no columns {MEAN} and {STD}. {REWEIGHT_ADVICE}")
    if len(ranked) > 1:
        ranked.sort(key=_rank)
    if not labels or analyses[0].label is None:
        return ranked
    for label in labels:
        matches = [each for each in analyses if _is_called(each, label)]
        if chosen := next((each for each in ranked if each in matches), None):
            return [chosen, *(each for each in ranked if each is not chosen)]
        if matches:
            raise InputError(
                f"{matches[0].name} has no columns {MEAN} and {STD}. Reweight that label, or "
                f"give --label one of: {', '.join(str(each.label) for each in ranked)}."
            )
    raise InputError(
        f"{path} has no label {' or '.join(labels)}. Add one of these to --label: "
        f"{', '.join(str(each.label) for each in ranked)}."
    )


def _is_called(analysis: Analysis, wanted: str) -> bool:
    """Whether ``wanted`` is the whole label, or whole parts of it between colons."""
    return f":{wanted.lower()}:" in f":{str(analysis.label).lower()}:"


def _rank(analysis: Analysis) -> tuple[bool, int, bool, str]:
    label = str(analysis.label).lower()
    place = _place(label)
    if place == len(_ORDER):
        place = _place(str(analysis.approximant).lower())
    return analysis.is_mixed, place, "lowspin" in label, label


def _place(text: str) -> int:
    return next((i for i, model in enumerate(_ORDER) if re.search(model, text)), len(_ORDER))
