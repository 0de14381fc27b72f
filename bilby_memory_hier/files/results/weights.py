"""Read the samples' own weights from a result, unless resampling has already applied them.

bilby's ``reweight`` with ``use_nested_samples`` multiplies in the nested samples' ``weights``,
resamples, and leaves that column behind. Such weights are "spent", and must not count again. It
uses no other column, and neither does PESummary's reweighting to another distance prior.
"""

import re
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...core.weights import checked_log_weights, weight_columns
from .analysis import Analysis
from .bilby_result import BilbyResult

RESAMPLED_KEY = "reweighted_using_rejection_sampling"
_NESTED = "weights"
_MCMC_SAMPLERS = re.compile("mc|zeus|kombine", re.IGNORECASE)


def read_log_weights(analysis: Analysis, rows: np.ndarray | None = None) -> np.ndarray | None:
    """The log of the samples' own weights, with a maximum of 0, for all rows or for ``rows``.

    None if the samples have equal weight. Raises InputError if the file does not show whether a
    column of weights still applies.
    """
    names = weight_columns(analysis.columns)
    if not names:
        return None
    table = analysis.read(names)
    log_weights = checked_log_weights(table, analysis.name)
    if log_weights is None or _is_spent(analysis, table):
        return None
    return log_weights if rows is None else log_weights[rows]


def spent_columns(result: Any) -> list[str]:
    """The columns of weights in a bilby ``Result``'s posterior that no longer apply."""
    table, where = result.posterior, f"The result {result.label}"
    if not (result.meta_data or {}).get(RESAMPLED_KEY) or checked_log_weights(table, where) is None:
        return []
    nested = getattr(result, "_nested_samples", None)
    _check_nested(table, where, result.sampler, getattr(nested, _NESTED, None))
    return weight_columns(table)


def _is_spent(analysis: Analysis, table: Any) -> bool:
    if analysis.is_mixed:
        parents = [each for each in analysis.siblings if not each.is_mixed]
        if parents and all(map(_was_resampled, parents)):
            return True
        raise InputError(
            f"{analysis.name} pools weighted samples, and does not say how each label's weights "
            "were scaled. Use one of the other labels, with --label."
        )
    if not _was_resampled(analysis):
        return False
    _check_nested(table, analysis.name, *_sampler_and_nested_weights(analysis))
    return True


def _was_resampled(analysis: Analysis) -> bool:
    # A PESummary file may have bilby_pipe's configuration without bilby's metadata.
    by_pipe = analysis.config.get("reweighting_configuration") not in (None, "None", "", "{}")
    return bool(analysis.meta(RESAMPLED_KEY)) or by_pipe


def _sampler_and_nested_weights(analysis: Analysis) -> tuple[Any, Any]:
    if not isinstance(analysis, BilbyResult):
        return analysis.config.get("sampler"), None
    nested = analysis._entry("nested_samples", _NESTED)
    if nested is None:
        nested = analysis._entry("nested_samples", "content", _NESTED)
    return analysis._entry("sampler"), nested


def _check_nested(table: Any, where: str, sampler: Any, nested: Any) -> None:
    """Refuse weights in a resampled result that cannot be those of its nested samples."""
    if (
        _NESTED not in table
        or _MCMC_SAMPLERS.search(str(sampler))
        or (nested is not None and not np.isin(table[_NESTED], nested).all())
    ):
        raise InputError(
            f"{where} was resampled by bilby's reweight, and its column {weight_columns(table)[0]} "
            "is not the one that bilby leaves behind, so it may or may not still apply. If it "
            f"does, delete {RESAMPLED_KEY} from the result's meta_data. If not, delete the column."
        )
