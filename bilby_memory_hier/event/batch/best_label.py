"""Choose one label of a file: the first in order that can be run and proven."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from ...core.errors import InputError, PassingTrouble
from ...files.results.add_columns import Addition
from ...files.results.analysis import Analysis
from .analyses import Analyses

Done = TypeVar("Done")


def first_that_works(
    work: Analyses, attempt: Callable[[Analysis], Done], is_proven: Callable[[Done], bool]
) -> tuple[Analysis, Done, dict[str, str]]:
    """Call ``attempt`` on each label in order, until one succeeds and is proven.

    Returns that label, what ``attempt`` gave for it, and why each earlier one was passed over.
    ``allow_unproven`` comes into play only if no label can be proven.
    """
    plan, reasons = work.plan, {}
    options = plan.options
    try:
        for allowed in dict.fromkeys([False, options.allow_unproven]):
            plan.options = replace(options, allow_unproven=allowed)
            for place, analysis in enumerate(plan.chosen):
                try:
                    done = attempt(analysis)
                    if not (allowed or is_proven(done)):
                        raise InputError("the columns that it has were never proven.")
                except PassingTrouble:
                    raise
                except InputError as error:
                    reasons[analysis] = str(error).removeprefix(f"{analysis.name}: ")
                else:
                    better = plan.chosen[:place]
                    return analysis, done, {str(each.label): reasons[each] for each in better}
    finally:
        plan.options = options
    if len(reasons) == 1:
        raise InputError(*reasons.values())
    listed = "".join(f"\n  {each.label}: {reason}" for each, reason in reasons.items())
    raise InputError(f"none of its labels can be used.{listed}")


def best_addition(work: Analyses) -> tuple[Analysis, Addition]:
    """The best label and its columns, whose record lists the labels that were passed over."""
    analysis, addition, passed_over = first_that_works(
        work,
        lambda each: work.addition(each, work.plan.rows(each)),
        lambda addition: bool(addition.record and addition.record["proof"]["proven"]),
    )
    assert addition.record is not None
    addition.record["passed_over"] = passed_over
    return analysis, addition
