"""Choose among a file's labels, and read the memory columns of the chosen one."""

import logging
import re
from collections.abc import Sequence

import pandas as pd

from ...core.amplitude import COLUMNS, MEAN, STD
from ...core.columns import memory_arrays
from ...core.errors import InputError
from .analysis import Analysis
from .trust import trusted_record

logger = logging.getLogger(__name__)

REWEIGHT_ADVICE = "Run bilby_memory_reweight on it first, or leave it out with --ignore."

# The paper's order. Any other model follows, and Mixed comes last.
_ORDER = ("nrsur7dq4", "seobnrv5phm", "seobnrv4phm", "xo4a", "xphm.?(spintaylor|st)", "xphm")


def is_reweighted(analysis: Analysis) -> bool:
    return MEAN in analysis.columns and STD in analysis.columns


def memory_columns(analysis: Analysis, also: Sequence[str] = ()) -> pd.DataFrame:
    """Read every template's columns, and those of ``also`` that the analysis has.

    Raises InputError if they are missing, or no longer describe their rows.
    """
    if not is_reweighted(analysis):
        raise InputError(f"{analysis.name} has no columns {MEAN} and {STD}. {REWEIGHT_ADVICE}")
    trusted_record(analysis)
    of_templates = (name for name in analysis.columns if name.endswith(COLUMNS))
    wanted = dict.fromkeys([*COLUMNS, *of_templates, *also])
    names = [name for name in wanted if name in analysis.columns]
    samples = analysis.read(names)
    try:
        samples = samples.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{analysis.name}: {', '.join(names)} must hold numbers.") from error
    memory_arrays(samples, analysis.name)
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


def in_order(analyses: Sequence[Analysis], labels: Sequence[str] = ()) -> list[Analysis]:
    """Sort by the user's ``labels``, and then by the paper's order of waveform models."""

    def place(analysis: Analysis) -> int:
        return next((i for i, label in enumerate(labels) if analysis.is_called(label)), len(labels))

    if len(analyses) == 1:
        return list(analyses)
    return sorted(analyses, key=lambda each: (place(each), _rank(each)))


def ranked_analyses(analyses: Sequence[Analysis], labels: Sequence[str]) -> list[Analysis]:
    """List the analyses that have the memory columns, starting with the one to fit.

    That is the first in order that is proven, if any is. Its record has been checked.
    """
    ranked = in_order([each for each in analyses if is_reweighted(each)])
    if not ranked:
        raise InputError(f"{analyses[0].path} has no columns {MEAN} and {STD}. {REWEIGHT_ADVICE}")
    candidates = ranked
    if labels:
        named = labelled_analyses(analyses, labels)
        best = next(label for label in labels if any(each.is_called(label) for each in named))
        candidates = [each for each in ranked if each.is_called(best)]
        if not candidates:
            raise InputError(
                f"{analyses[0].path} [{best}] has no columns {MEAN} and {STD}. Reweight that "
                f"label, or give --label one of: {', '.join(str(each.label) for each in ranked)}."
            )
    chosen = _most_trusted(candidates)
    return [chosen, *(each for each in ranked if each is not chosen)]


def _most_trusted(candidates: list[Analysis]) -> Analysis:
    """Choose the first that is proven, or else one without a proof, or else one that failed it."""
    usable: dict[bool | None, Analysis] = {}
    problems = []
    for each in candidates:
        try:
            record = trusted_record(each)
        except InputError as error:
            problems.append(error)
            continue
        usable.setdefault(record["proof"]["proven"] if record else None, each)
        if True in usable:
            break
    if not usable:
        raise problems[0]
    for problem in problems:
        logger.warning("Passed over %s", problem)
    return usable.get(True) or usable.get(None) or usable[False]


def _rank(analysis: Analysis) -> tuple[bool, int, bool, str]:
    label = str(analysis.label).lower()
    place = _place(label)
    if place == len(_ORDER):
        place = _place(str(analysis.approximant).lower())
    return analysis.is_mixed, place, "lowspin" in label, label


def _place(text: str) -> int:
    return next((i for i, model in enumerate(_ORDER) if re.search(model, text)), len(_ORDER))
