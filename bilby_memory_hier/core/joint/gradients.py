"""The derivatives of one sample's log weight by each coefficient, in the coefficients' order.

The gradient of a log sum is the weighted mean of these, so it comes from the same pass as the
sum. They call the factors again, and the compiler merges the repeated work.
"""

from typing import Any

from ..arrays import Array
from .densities import (
    Coefficients,
    Features,
    Mass,
    Tilts,
    mass_ratio,
    pair_distance,
    primary_mass,
    tilts,
)

Gradient = tuple[Any, ...]


def mass_gradient(xp: Any, c: Mass, x: Features) -> Gradient:
    mantissa, _, shapes = primary_mass(xp, c, x.mass, x.log_mass)
    inverse = 1 / mantissa
    by_height = shapes[0] * inverse, shapes[1] * inverse, shapes[2] * inverse
    power_law = c.height_0 * by_height[0]
    beyond, off_1, off_2 = x.log_mass - c.log_break, x.mass - c.mean_1, x.mass - c.mean_2
    pull_1, pull_2 = c.height_1 * by_height[1] * off_1, c.height_2 * by_height[2] * off_2
    slopes = (
        xp.where(beyond < 0, -power_law * beyond, 0.0),
        xp.where(beyond < 0, 0.0, -power_law * beyond),
        power_law * xp.where(beyond < 0, c.alpha_1, c.alpha_2),
    )
    peaks = 2 * c.curvature_1 * pull_1, -pull_1 * off_1, 2 * c.curvature_2 * pull_2, -pull_2 * off_2
    # The log heights only choose the exponent, which cancels.
    return slopes + peaks + by_height + (None, None, None)


def tilt_gradient(xp: Any, c: Tilts, x: Features) -> Gradient:
    mantissa, _, shapes = tilts(xp, c, x.tilt_middle, x.tilt_gap)
    inverse = 1 / mantissa
    share = c.height_1 * shapes[1] * inverse
    by_mean, by_curvature = pair_gradient(x.tilt_middle, x.tilt_gap, c.mean, c.curvature)
    return (
        share * by_mean,
        share * by_curvature,
        shapes[0] * inverse,
        shapes[1] * inverse,
        None,
        None,
    )


def pair_gradient(middle: Array, gap: Array, mean: Array, curvature: Array) -> Gradient:
    return 4 * curvature * (middle - mean), -pair_distance(middle, gap, mean)


def memory_gradient(score: Array, precision: Array, mean: Array, width: Array) -> Gradient:
    """The derivatives of log F by the population's mean and width."""
    shrink = 1 / (1 + width**2 * precision)
    residual = (score - mean * precision) * shrink
    return residual, width * (residual**2 - precision * shrink)


def population_gradient(xp: Any, c: Coefficients, x: Features) -> Gradient:
    by_beta = mass_ratio(xp, c.rest.beta, x.log_ratio, x.log_mass)[2]
    spins = pair_gradient(x.spin_middle, x.spin_gap, c.rest.spin_mean, c.rest.spin_curvature)
    return (
        mass_gradient(xp, c.mass, x)
        + tilt_gradient(xp, c.tilts, x)
        + (by_beta, x.log_stretch)
        + spins
    )
