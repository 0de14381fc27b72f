"""Where the observer is in the frame of IMRPhenomXO4a's and XPNR's modes.

These models move J, within the plane of L and the total spin, until its angle to L is their own
beta at the reference frequency. LAL does not report the result. For a heavy binary the reference
frequency is in the merger, and J moves by as much as a radian.
"""

import math

import numpy as np

from ..binary import Binary
from ..emission import View


def view_from_tilt(binary: Binary, beta: float) -> View | None:
    """The observer in the frame whose J is at the angle ``beta`` to L.

    Returns None for a binary that hardly precesses, since LAL then leaves J where it is.
    """
    first, second = np.reshape(binary.spins, (2, 3))[:, :2]
    if math.hypot(*first, *second) < 1e-3:
        return None
    x, y = binary.masses[0] ** 2 * first + binary.masses[1] ** 2 * second
    # The azimuth of J from that of the line of sight, which is at pi / 2 - phase about L.
    azimuth = math.atan2(y, x) - (math.pi / 2 - binary.phase)
    towards, sideways = math.sin(beta) * math.cos(azimuth), math.sin(beta) * math.sin(azimuth)
    sine, cosine = math.sin(binary.inclination), math.cos(binary.inclination)
    # J along the line of sight, and along the sky's directions of growing theta and phi.
    along = towards * sine + math.cos(beta) * cosine
    down = towards * cosine - math.cos(beta) * sine
    return View(math.atan2(math.hypot(down, sideways), along), 0.0, -math.atan2(sideways, down))
