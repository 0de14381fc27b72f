"""Lay out groups of samples of unequal size, such as events, in blocks of equal size.

A "slot" is a place in the resulting flat array. It holds either a sample or padding.
"""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np
from array_api_compat import is_jax_array

from ..arrays import Array, namespace
from .densities import LOG_ZERO

# A multiple of the compiled kernel's width.
BLOCK = 64


class Layout:
    """Each group fills whole blocks, and the end of its last block is padding."""

    def __init__(self, sizes: Sequence[int] | np.ndarray) -> None:
        self.sizes = np.asarray(sizes)
        self.first_block = np.append(0, np.cumsum(-(-self.sizes // BLOCK)))
        self.starts = self.first_block[:-1] * BLOCK
        self.n_blocks = int(self.first_block[-1])

    def slots(self, group: int) -> slice:
        """Where a group's values lie when the blocks run end to end."""
        start = self.starts[group]
        return slice(start, start + self.sizes[group])


class GroupSums:
    """Sums over each group of a layout, in log space, on any array library."""

    def __init__(self, layout: Layout, xp: Any) -> None:
        self._blocks = _Rows(xp, layout.first_block[:-1], np.diff(layout.first_block))

    def log_moments(self, log_weights: Array, chances: Array | None = None) -> tuple[Array, Array]:
        """``log sum w`` and ``log sum w^2`` of each group, from the log weights of the slots.

        In a random subset, each weight has been divided by its chance of being kept. Its square is
        then multiplied by that chance, so that both sums stay unbiased.
        """
        xp = namespace(log_weights)
        rows = xp.reshape(log_weights, (-1, BLOCK))
        largest = _constant(xp.max(rows, axis=1))
        weights = xp.exp(rows - largest[:, None])
        squares = weights**2 if chances is None else weights**2 * xp.reshape(chances, rows.shape)
        first, second = (
            _log_sum(xp, self._blocks.gather(xp.log(xp.sum(terms, axis=1)) + power * largest))
            for power, terms in ((1, weights), (2, squares))
        )
        return first, second


class Packer:
    """Moves values that run group after group into a layout's blocks, on any array library."""

    def __init__(self, layout: Layout, xp: Any) -> None:
        ends = np.cumsum(layout.sizes)
        group = np.repeat(np.arange(len(ends)), np.diff(layout.first_block))
        offset = (np.arange(layout.n_blocks) - layout.first_block[group]) * BLOCK
        starts = (ends - layout.sizes)[group] + offset
        self.pack = _Rows(xp, starts, ends[group] - starts, BLOCK).gather


class _Rows:
    """Runs of a flat array of logarithms, as the rows of a matrix padded with log 0."""

    def __init__(self, xp: Any, starts: np.ndarray, lengths: np.ndarray, width: int = 0) -> None:
        columns = np.arange(width or lengths.max())
        used = columns < lengths[:, None]
        self._used = xp.asarray(used)
        self._index = xp.asarray(np.where(used, starts[:, None] + columns, 0).ravel())

    def gather(self, values: Array) -> Array:
        xp = namespace(values)
        rows = xp.reshape(xp.take(values, self._index, axis=0), self._used.shape)
        return xp.where(self._used, rows, LOG_ZERO)


def _constant(shift: Array) -> Array:
    """Hide a shift from JAX's gradient, since it cancels from a log sum."""
    return import_module("jax").lax.stop_gradient(shift) if is_jax_array(shift) else shift


def _log_sum(xp: Any, rows: Array) -> Array:
    largest = _constant(xp.max(rows, axis=1, keepdims=True))
    return xp.log(xp.sum(xp.exp(rows - largest), axis=1)) + largest[:, 0]
