"""Warn if the penalties shape a sampler's posterior, judging only from its calls."""

import logging
import math
from collections import deque
from collections.abc import Callable, Mapping

from ...core.joint.estimate import Thresholds

logger = logging.getLogger(__name__)

# A sampler has settled once this many of its points are near a best value that has stopped rising.
_SETTLED = 100
_FEWEST_CHECKS = 25
_PENALISED_SHARE = 0.1


class PenaltyWatch:
    """Warns once, if a tenth of the points in the bulk of the posterior are penalised.

    No sampler tells its likelihood when it is done, or which points it kept. But the posterior of
    d parameters lies within about ``d / 2`` of the largest log likelihood, and every sampler ends
    by calling the likelihood there. Only every ``stride``-th such point's penalty is asked for.
    """

    def __init__(self, thresholds: Thresholds, stride: int = 1):
        self._thresholds, self._stride = thresholds, stride
        self.is_needed = any(thresholds)
        self._best = self._anchor = -math.inf
        self._near = 0
        self._penalised: deque[bool] = deque(maxlen=_SETTLED)
        self._first: dict[str, float] = {}
        self._varied: set[str] = set()

    def see(self, value: float, point: Mapping[str, float], penalty: Callable[[], float]) -> None:
        """Take one call of the likelihood: its value, its hyperparameters and its penalty."""
        if not (self.is_needed and math.isfinite(value)):
            return
        for name in point.keys() - self._varied:
            if self._first.setdefault(name, point[name]) != point[name]:
                self._varied.add(name)
        self._best = max(self._best, value)
        if self._best > self._anchor + 1:
            self._anchor, self._near = self._best, 0
            self._penalised.clear()
        half = len(self._varied) / 2
        if not half or value < self._best - (1 + half + math.sqrt(half)):
            return
        self._near += 1
        if self._near % self._stride == 0:
            self._penalised.append(penalty() < 0)
            is_settled = self._near >= _SETTLED and len(self._penalised) >= _FEWEST_CHECKS
            share = sum(self._penalised) / len(self._penalised)
            if is_settled and share > _PENALISED_SHARE:
                self.is_needed = False
                self._warn(share)

    def _warn(self, share: float) -> None:
        logger.warning(
            "The penalty on too few effective samples shapes this posterior: it acts on %.0f%% of "
            "the latest points near the likelihood's peak. It begins below %g for an event and %g "
            "for the injections. Use more samples or injections, or compare with a run that has "
            "event_threshold=0 and selection_threshold=0. generate_extra_statistics gives each "
            "sample's penalty.",
            100 * share,
            *self._thresholds,
        )
