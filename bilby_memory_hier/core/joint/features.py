"""Samples prepared once, so that no evaluation of the paper's population takes their logarithm."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from .blocks import BLOCK, Layout
from .densities import LOG_ZERO, Features, has_masses_within, has_pair_within, middle_and_gap
from .normalisation import MAXIMUM_MASS, MAXIMUM_REDSHIFT, MINIMUM_MASS, log_volume_element

SUPPORT = (
    f"{MINIMUM_MASS:g} <= m_2 <= m_1 <= {MAXIMUM_MASS:g} solar masses in the source frame, "
    f"0 < z <= {MAXIMUM_REDSHIFT:g}, spins in [0, 1] and cosines of tilts in [-1, 1]"
)

Columns = Mapping[str, np.ndarray]

_CHUNK = 16_384


def in_support(samples: Columns) -> np.ndarray:
    redshift = samples["redshift"]
    return (
        has_masses_within(samples["mass_1"], samples["mass_ratio"], MINIMUM_MASS, MAXIMUM_MASS)
        & (redshift > 0)
        & (redshift <= MAXIMUM_REDSHIFT)
        & has_pair_within(samples["a_1"], samples["a_2"], 0, 1)
        & has_pair_within(samples["cos_tilt_1"], samples["cos_tilt_2"], -1, 1)
    )


def _features(samples: Columns) -> Features:
    log_mass = np.log(samples["mass_1"] / MINIMUM_MASS)
    return Features(
        log_volume_element(samples["redshift"]) - np.log(log_mass) - samples["ln_prior"],
        samples["mass_1"],
        log_mass,
        np.log(samples["mass_ratio"]),
        np.log1p(samples["redshift"]),
        *middle_and_gap(samples["a_1"], samples["a_2"]),
        *middle_and_gap(samples["cos_tilt_1"], samples["cos_tilt_2"]),
    )


class Prepared:
    """The features of each group's samples that lie in the model's support.

    A group has ``SOURCE_COLUMNS`` and ``ln_prior``, and an event also ``score`` and
    ``precision``. ``features`` and ``memory`` have a row for each, in the layout's slots.
    """

    def __init__(
        self, groups: Iterable[Columns], inside: Sequence[np.ndarray], *, with_memory: bool
    ) -> None:
        self.inside = inside
        self.layout = Layout([int(mask.sum()) for mask in inside])
        length = self.layout.n_blocks * BLOCK
        self.features = np.zeros((len(Features._fields), length))
        self.features[0] = LOG_ZERO
        self.memory = np.zeros((2, length)) if with_memory else None
        for group, samples in enumerate(groups):
            rows, first = np.flatnonzero(inside[group]), self.layout.slots(group).start
            for start in range(0, len(rows), _CHUNK):
                chunk = {name: samples[name][rows[start : start + _CHUNK]] for name in samples}
                slots = slice(first + start, first + start + len(chunk["mass_1"]))
                self.features[:, slots] = _features(chunk)
                if self.memory is not None:
                    self.memory[:, slots] = chunk["score"], chunk["precision"]
