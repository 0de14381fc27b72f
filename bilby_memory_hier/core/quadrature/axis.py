"""One side of the grid: uneven nodes, local polynomials between them, and quadrature."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

_STENCIL = 6
_GAUSS_POINTS, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(3)


class Rule(NamedTuple):
    """Quadrature points, the same number in every interval between nodes."""

    points: np.ndarray
    weights: np.ndarray
    interpolation: np.ndarray  # (points, nodes)
    interval: np.ndarray

    def within(self, intervals: slice) -> "Rule":
        start, stop = np.searchsorted(self.interval, [intervals.start, intervals.stop])
        return Rule(*(part[start:stop] for part in self))

    @property
    def edges(self) -> np.ndarray:
        """The edges of a midpoint rule's cells."""
        return np.append(self.points - self.weights / 2, self.points[-1] + self.weights[-1] / 2)


class Axis:
    """Sorted nodes. A single node stands for a parameter that is held fixed.

    Polynomials are in ``asinh(x / scale)`` where a scale is given: the log likelihood is
    quadratic in sigma below the samples' own widths, and logarithmic above them.
    """

    def __init__(self, nodes: np.ndarray, scale: float | None = None) -> None:
        self.nodes = nodes
        self.scale = scale
        self.fixed = len(nodes) == 1
        self._cells: dict[int, Rule] = {}

    @classmethod
    def around_zero(cls, low: float, high: float, step: float) -> "Axis":
        """Nodes whose spacing starts at ``step`` and doubles away from zero."""
        centre = min(max(0.0, low), high)
        step = min(step, (high - low) / 32)
        offsets = step * 2.0 ** np.arange(math.ceil(math.log2((high - low) / step)))
        below = centre - offsets[1.3 * offsets < centre - low]
        above = centre + offsets[1.3 * offsets < high - centre]
        inner = [centre] if min(centre - low, high - centre) > step / 4 else []
        return cls(np.sort(np.concatenate([[low, high], inner, below, above])))

    @classmethod
    def logarithmic(cls, low: float, high: float, scale: float) -> "Axis":
        if low == high:
            return cls(np.array([float(low)]))
        first, last = math.asinh(low / scale), math.asinh(high / scale)
        count = max(_STENCIL + 1, math.ceil((last - first) / 0.5))
        nodes = scale * np.sinh(np.linspace(first, last, count))
        nodes[[0, -1]] = low, high
        return cls(nodes, scale)

    def _coordinate(self, x: np.ndarray) -> np.ndarray:
        return x if self.scale is None else np.arcsinh(x / self.scale)

    @cached_property
    def midpoints(self) -> np.ndarray:
        t = self._coordinate(self.nodes)
        middle = (t[:-1] + t[1:]) / 2
        return middle if self.scale is None else self.scale * np.sinh(middle)

    def balanced(self, split: np.ndarray) -> np.ndarray:
        """Also split the intervals that would end up over three times a neighbour's width."""
        widths = np.diff(self._coordinate(self.nodes))
        while True:
            after = np.pad(np.where(split, widths / 2, widths), 1, constant_values=np.inf)
            more = split | (widths > 3 * np.minimum(after[:-2], after[2:]))
            if (more == split).all():
                return split
            split = more

    def interpolation(self, points: np.ndarray, stencil: int = _STENCIL) -> np.ndarray:
        """The (points, nodes) matrix of Lagrange interpolation through the nearest nodes."""
        count = len(self.nodes)
        stencil = min(stencil, count)
        first = np.searchsorted(self.nodes, points, side="right") - stencil // 2
        columns = np.clip(first, 0, count - stencil)[:, None] + np.arange(stencil)
        t = self._coordinate(self.nodes)[columns]
        own = np.eye(stencil, dtype=bool)
        distance = np.where(own, 1.0, (self._coordinate(points)[:, None] - t)[:, None, :])
        spacing = np.where(own, 1.0, t[:, :, None] - t[:, None, :])
        matrix = np.zeros((len(points), count))
        np.put_along_axis(matrix, columns, (distance / spacing).prod(axis=2), axis=1)
        return matrix

    @cached_property
    def halved(self) -> Rule:
        """The trapezoid rule on the nodes and the midpoints."""
        points = np.sort(np.concatenate([self.nodes, self.midpoints]))
        weights = np.ones(1) if self.fixed else np.gradient(points)
        return Rule(points, weights, self.interpolation(points), np.arange(len(points)) // 2)

    @cached_property
    def midpoint_error(self) -> np.ndarray:
        """The matrix that gives a generous estimate of the interpolation error at midpoints."""
        return self.halved.interpolation[1::2] - self.interpolation(self.midpoints, _STENCIL - 2)

    @cached_property
    def gauss(self) -> Rule:
        return self._rule((_GAUSS_POINTS + 1) / 2, _GAUSS_WEIGHTS / 2)

    def cells(self, count: int) -> Rule:
        """The midpoint rule on ``count`` equal cells in each interval."""
        if count not in self._cells:
            fractions = (np.arange(count) + 0.5) / count
            self._cells[count] = self._rule(fractions, np.full(count, 1 / count))
        return self._cells[count]

    def _rule(self, fractions: np.ndarray, shares: np.ndarray) -> Rule:
        if self.fixed:
            return self.halved
        widths = np.diff(self.nodes)[:, None]
        points = (self.nodes[:-1, None] + widths * fractions).ravel()
        interval = np.arange(len(points)) // len(fractions)
        return Rule(points, (widths * shares).ravel(), self.interpolation(points), interval)
