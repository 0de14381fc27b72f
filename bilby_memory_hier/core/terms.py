"""Each sample's term in its event's likelihood, from a table's columns.

For A drawn from N(m, s), Eq. 23 gives an event the likelihood::

    L(m, s) = mean over samples of  W exp(excess) F(score, precision; m, s)

W is the sample's own weight, and belongs with the sampling prior. The excess is the part of the
template's log w that Eq. 16 does not give, and belongs with the memory factor. It comes from a
known term in the waveform, or from a run that sampled A.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .amplitude import LOG_WEIGHT, log_memory_factor, plain_log_weight, score_and_precision
from .arrays import Array, as_array, namespace
from .columns import (
    COMPLETED,
    PAPER,
    check_failures,
    memory_arrays,
    offset_column,
    template_columns,
    template_name,
    templates_in,
)
from .errors import InputError
from .importance import log_mean_weight
from .rounding import rounding_errors
from .weights import checked_log_weights, unchecked_log_weights, weight_columns

# The column of a run that sampled A, or held it fixed.
SAMPLED_AMPLITUDE = "memory_amplitude"


class MemoryTerms(NamedTuple):
    """The quantities in each row's term of L(m, s). ``log_weight`` is log W.

    A row without weight has zeros, and ``log_weight=-inf``.
    """

    score: Array
    precision: Array
    log_weight: Array
    log_excess: Array

    def log_factor(self, mean: Array, width: Array) -> Array:
        """The log of ``exp(excess) F``, which leaves out W."""
        return self.log_excess + log_memory_factor(self.score, self.precision, mean, width)


def usable_template(table: Any, template: Any, where: str) -> str:
    """The template whose columns stand for ``template`` in a table.

    That is the paper's where ``completed`` is wanted and absent. Any other must be there.
    """
    name, present = template_name(template), templates_in(map(str, table))
    if name == COMPLETED and name not in present:
        return PAPER
    if name != PAPER and name not in present:
        raise InputError(
            f"{where} has no columns for the template {name}; it has "
            f"{', '.join(present) or 'none'}. Run bilby_memory_reweight --template {name} on it."
        )
    if name != PAPER and (missing := [c for c in template_columns(name) if c not in table]):
        raise InputError(
            f"{where} has no column {', '.join(missing)}. The template {name} needs all three of "
            "its columns: its mean is wrong without its log weight."
        )
    return name


def memory_terms(table: Any, template: Any = COMPLETED, where: str = "The table") -> MemoryTerms:
    """The terms as the columns give them, on any array library and under ``jit``.

    The rows may be those of many events, in any shape, so no value is checked, and the only
    normalisation is the offset that `load_posteriors` adds. For one event, use `event_terms`.
    """
    template = usable_template(table, template, where)
    names = (*template_columns(template), offset_column(template))
    mean, std, log_w, offset = (as_array(table[name]) if name in table else None for name in names)
    terms = _terms(mean, std, log_w, unchecked_log_weights(table))
    if offset is None:
        return terms
    shift = namespace(offset).where(terms.log_weight == -math.inf, 0.0, offset)
    return terms._replace(log_excess=terms.log_excess - shift)


def event_terms(table: Any, template: Any = COMPLETED, where: str = "The table") -> MemoryTerms:
    """One event's terms, checked and normalised, from a DataFrame or a dict of arrays.

    The mean of W over all rows is 1, and so is that of ``W exp(excess)``. The event's likelihood
    is therefore 1 at ``m = s = 0``, and a failed (NaN) row counts as if it were left out.

    Parameters
    ----------
    table
        The memory columns, and ``weights`` or ``log_weight`` if the samples have weights.
    template
        A template or its name. See `usable_template`.
    where
        The event's name, for errors.
    """
    name = usable_template(table, template, where) if hasattr(table, "keys") else PAPER
    mean, std, log_w = memory_arrays(table, where, name)
    own = checked_log_weights(table, where)
    check_failures(np.isnan(mean), own, where)
    if own is not None:
        _check_not_resampled(mean, std, own, f"{where}: its column {weight_columns(table)[0]}")
    if log_w is not None and name == PAPER and is_plain(mean, std, log_w):
        log_w = None
    score, precision, log_weight, excess = _terms(mean, std, log_w, own)
    if SAMPLED_AMPLITUDE in table and name == PAPER and log_w is None:
        _check_no_memory_sampled(table, score, precision, where)
    log_weight = log_weight - log_mean_weight(log_weight)
    if log_w is not None:
        shift = log_mean_weight(log_weight + excess)
        excess = np.where(log_weight > -np.inf, excess - shift, 0.0)
    return MemoryTerms(score, precision, log_weight, excess)


def check_rows(table: Any, template: str, where: str) -> None:
    """The checks of `event_terms` that hold for the rows of many events together."""
    mean, std, log_w = memory_arrays(table, where, template)
    own = checked_log_weights(table, where)
    if SAMPLED_AMPLITUDE in table and template == PAPER and log_w is None:
        _check_no_memory_sampled(table, *_terms(mean, std, None, own)[:2], where)


def is_plain(mean: np.ndarray, std: np.ndarray, log_w: np.ndarray) -> bool:
    """Whether log w is Eq. 16 plus a constant, to within the rounding of the table.

    Without this test, rounding errors in log w would act as weights.
    """
    values = np.array([mean, std, log_w])[:, ~np.isnan(mean)]
    mean, std, log_w = values
    excess = log_w - plain_log_weight(mean, std)

    def is_constant(errors: np.ndarray) -> bool:
        # Rounding moved each value by at most half of ``errors``. The other half allows for
        # second-order terms.
        ratio = np.abs(mean / std)
        slack = errors[2] + (ratio * errors[0] + (1 + ratio**2) * errors[1]) / std
        return bool((excess - slack).max() <= (excess + slack).min())

    return is_constant(1e-13 * np.abs(values) + [[0], [0], [1e-13]]) or is_constant(
        rounding_errors(values)
    )


def _terms(mean: Array, std: Array, log_w: Array | None, own: Array | None) -> MemoryTerms:
    xp = namespace(mean, std, log_w, own)
    unused = xp.isnan(mean) | xp.isnan(std)
    if log_w is not None:
        unused = unused | xp.isnan(log_w)
    if own is not None:
        unused = unused | (own == -xp.inf)
    # Finite stand-ins keep NaN out of gradients.
    mean, std = xp.where(unused, 0.0, mean), xp.where(unused, 1.0, std)
    score, precision = score_and_precision(mean, std)
    zeros = xp.zeros_like(score)
    excess = zeros if log_w is None else xp.where(unused, 0.0, log_w - plain_log_weight(mean, std))
    log_weight = xp.where(unused, -xp.inf, zeros if own is None else own)
    return MemoryTerms(score, xp.where(unused, 0.0, precision), log_weight, excess)


def _check_no_memory_sampled(table: Any, score: Array, precision: Array, where: str) -> None:
    """Refuse a run that sampled A but has no log w, without which its memory counts twice."""
    amplitude = np.asarray(table[SAMPLED_AMPLITUDE], dtype=float)
    # An excess this small may have been rounded away, and does no harm.
    if np.std(amplitude * score - amplitude**2 * precision / 2) > 0.05:
        raise InputError(
            f"{where} has a column {SAMPLED_AMPLITUDE}, so its run included memory, but no "
            f"{LOG_WEIGHT} that divides it out. Run bilby_memory_reweight on the result file, "
            "and keep all its memory columns. If that column was not sampled, rename it."
        )


def _check_not_resampled(
    mean: np.ndarray, std: np.ndarray, log_weights: np.ndarray, column: str
) -> None:
    """Refuse weights that were used up in resampling, as repeats of the heavy rows show."""
    values = np.array([mean, std, np.exp(log_weights)])[:, ~np.isnan(mean)]
    _, first, repeats = np.unique(values[0], return_index=True, return_counts=True)
    weights = values[2, first]
    # Rounded values repeat by chance.
    if not (np.ptp(repeats) and np.ptp(weights)) or rounding_errors(values[:1]).any():
        return
    correlation = np.corrcoef(repeats, weights)[0, 1]
    if correlation > max(0.2, 6 / math.sqrt(len(first))):
        raise InputError(
            f"{column} seems to be spent: the heavier a sample, the more often it is repeated, as "
            "after resampling. Remove the column, or give the samples from before the resampling."
        )
