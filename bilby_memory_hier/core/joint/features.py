"""Samples prepared once, so that no evaluation of the paper's population takes their logarithm."""

import numpy as np

from .densities import Features, has_masses_within, has_pair_within, middle_and_gap
from .normalisation import MAXIMUM_MASS, MAXIMUM_REDSHIFT, MINIMUM_MASS, log_volume_element
from .problem import Columns

SUPPORT = (
    f"{MINIMUM_MASS:g} <= m_2 <= m_1 <= {MAXIMUM_MASS:g} solar masses in the source frame, "
    f"0 < z <= {MAXIMUM_REDSHIFT:g}, spins in [0, 1] and cosines of tilts in [-1, 1]"
)


def in_support(samples: Columns) -> np.ndarray:
    redshift = samples["redshift"]
    return (
        has_masses_within(samples["mass_1"], samples["mass_ratio"], MINIMUM_MASS, MAXIMUM_MASS)
        & (redshift > 0)
        & (redshift <= MAXIMUM_REDSHIFT)
        & has_pair_within(samples["a_1"], samples["a_2"], 0, 1)
        & has_pair_within(samples["cos_tilt_1"], samples["cos_tilt_2"], -1, 1)
    )


def paper_features(samples: Columns) -> Features:
    """``samples`` has ``SOURCE_COLUMNS``, and ``log_fixed``: log W less the log sampling prior."""
    log_mass = np.log(samples["mass_1"] / MINIMUM_MASS)
    return Features(
        log_volume_element(samples["redshift"]) - np.log(log_mass) + samples["log_fixed"],
        samples["mass_1"],
        log_mass,
        np.log(samples["mass_ratio"]),
        np.log1p(samples["redshift"]),
        *middle_and_gap(samples["a_1"], samples["a_2"]),
        *middle_and_gap(samples["cos_tilt_1"], samples["cos_tilt_2"]),
    )
