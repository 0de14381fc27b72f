"""The total memory, counted from the infinite past.

A model's modes start only as early as the detectors' band needs. The inspiral before that adds a
tenth to a third of the final memory, and post-Newtonian theory supplies it here.
"""

import math

import lal
import numpy as np
from scipy.integrate import cumulative_trapezoid

from .binary import Binary
from .emission import Series, Signal, Stretch, mode_power
from .merger import find_merger

# The value of x = (M Omega)^(2/3) at which the model is matched to the post-Newtonian energy. It is
# after the taper of the merger's stretch, and early enough for the series to hold.
_MATCHED_X = 0.115
# Tapered modes are taken to be at full amplitude once they have radiated this fraction of the
# energy that was radiated before they start.
_TAPER_ENERGY = 0.1


def final_memory(signal: Signal) -> complex:
    """The whole change in ``h_plus - i h_cross``, from the infinite past to the infinite future."""
    held = sum(rate.step * rate.values.sum() for rate in _rates(signal))
    return complex(held + _early_memory(signal, _early_energy(signal)))


def memory_at(signal: Signal, times: np.ndarray) -> np.ndarray:
    """The memory's ``h_plus - i h_cross`` at these times on the waveform's clock."""
    energy, fluxes = _early_energy(signal), _fluxes(signal)
    earliest = _times(min(fluxes, key=lambda flux: flux.start))
    known_from = earliest[np.argmax(_integral(fluxes, earliest) > _TAPER_ENERGY * energy)]
    memory = _early_memory(signal, energy) + _integral(
        _rates(signal), np.maximum(times, known_from)
    )
    # Before that, the memory grows as the inspiral's energy does.
    merger = find_merger(signal.emission).time
    return memory * np.maximum((merger - times) / (merger - known_from), 1) ** -0.25


def _rates(signal: Signal) -> list[Series]:
    """The memory's rates, without the extrapolation that `with_lead_in` put before each."""
    return [
        Series(rate.values[-stretch.news.shape[1] :], stretch.start, stretch.step)
        for rate, stretch in zip(signal.rates, signal.emission.stretches, strict=True)
    ]


def _fluxes(signal: Signal) -> list[Series]:
    """The energy radiated per second in each stretch, in units of the total mass."""
    binary, fluxes = signal.binary, []
    scale = (binary.distance / lal.C_SI) ** 2 / (16 * math.pi * binary.mass_seconds)
    for stretch in signal.emission.stretches:
        counted = 0 if stretch.counted is None else mode_power(stretch.counted)
        power = mode_power(stretch.news) - counted
        fluxes.append(Series(scale * power, stretch.start, stretch.step))
    return fluxes


def _times(series: Series) -> np.ndarray:
    return series.start + series.step * np.arange(len(series.values))


def _integral(parts: list[Series], times: np.ndarray) -> np.ndarray:
    """The sum of the series' running integrals, at these times."""
    sums = (cumulative_trapezoid(part.values, dx=part.step, initial=0) for part in parts)
    return np.sum(
        [np.interp(times, _times(p), s) for p, s in zip(parts, sums, strict=True)], axis=0
    )


def _early_energy(signal: Signal) -> float:
    """The energy radiated before the model's modes start, in units of the total mass.

    It is the orbit's binding energy at a matching time, less what the modes have radiated by then.
    """
    emission = signal.emission
    quadrupole = [row for row, (ell, _) in enumerate(emission.modes) if ell == 2]
    merging = emission.stretches[0]
    before = int((find_merger(emission).time - merging.start) / merging.step)
    inspiral = Stretch(merging.news[quadrupole, :before], merging.start, merging.step)
    time, x = _matching_point(inspiral, signal.binary)
    return _binding_energy(x, signal.binary) - float(_integral(_fluxes(signal), np.array(time)))


def _matching_point(inspiral: Stretch, binary: Binary) -> tuple[float, float]:
    """The last time at which x is below ``_MATCHED_X`` (or else the first time), and x then."""
    news = inspiral.news
    # A wave of frequency omega changes by 2 sin(omega step / 2) of itself in one step.
    power = mode_power(news)
    sine = np.sqrt(mode_power(np.diff(news)) / (2 * (power[1:] + power[:-1])))
    x = (np.arcsin(np.minimum(sine, 1)) * binary.mass_seconds / inspiral.step) ** (2 / 3)
    index = np.flatnonzero(x < _MATCHED_X).max(initial=0)
    return inspiral.start + inspiral.step * (index + 0.5), float(x[index])


def _mass_fractions(binary: Binary) -> np.ndarray:
    return np.array(binary.masses) / sum(binary.masses)


def _binding_energy(x: float, binary: Binary) -> float:
    """Minus the orbit's energy over the total mass, to third post-Newtonian order.

    The series is in Blanchet, Living Reviews in Relativity 17, 2.
    """
    first, second = _mass_fractions(binary)
    nu, kerr_1, kerr_2 = first * second, first * binary.spins[2], second * binary.spins[5]
    spin, difference = first * kerr_1 + second * kerr_2, (first - second) * (kerr_2 - kerr_1)
    series = [
        1,
        0,
        -3 / 4 - nu / 12,
        14 / 3 * spin + 2 * difference,
        -27 / 8 + 19 / 8 * nu - nu**2 / 24 - (kerr_1 + kerr_2) ** 2,
        (11 - 61 / 9 * nu) * spin + (3 - 10 / 3 * nu) * difference,
        -675 / 64 + (34445 / 576 - 205 / 96 * math.pi**2) * nu - 155 / 96 * nu**2,
    ]
    return float(nu * x / 2 * np.polynomial.polynomial.polyval(math.sqrt(x), series))


def _early_memory(signal: Signal, energy: float) -> complex:
    """The memory left by radiating this energy from an orbit that precesses about J.

    About a fixed axis it is ``(E / R) sin^2(i) (17 + cos^2(i)) / 24``.
    """
    binary = signal.binary
    fractions = _mass_fractions(binary)
    nu, spin = fractions.prod(), fractions**2 @ np.reshape(binary.spins, (2, 3))

    def along_orbit(x: np.ndarray | float) -> np.ndarray:
        """The part of J along the orbit's axis."""
        return nu / np.sqrt(x) * (1 + (1.5 + nu / 6) * x) + spin[2]

    # Averaging over a precession cone of opening angle beta multiplies the memory by the Legendre
    # polynomial P_2(cos beta).
    earlier_x = 2 * abs(energy) / nu * (np.arange(8) + 0.5) / 8
    opening = np.arctan2(math.hypot(*spin[:2]), along_orbit(earlier_x))
    left = np.mean(1.5 * np.cos(opening) ** 2 - 0.5)

    # Project J onto the observer's sky in LAL's source frame, where the polarisation basis is the
    # same for every model.
    reference_x = (math.pi * binary.mass_seconds * signal.settings.spin_frequency) ** (2 / 3)
    j_x, j_y, j_z = spin[0], spin[1], along_orbit(reference_x)
    outward = j_x * math.sin(binary.phase) + j_y * math.cos(binary.phase)
    j_theta = outward * math.cos(binary.inclination) - j_z * math.sin(binary.inclination)
    j_phi = j_y * math.sin(binary.phase) - j_x * math.cos(binary.phase)
    on_sky = complex(j_theta, -j_phi) / math.hypot(j_x, j_y, j_z)
    pattern = on_sky**2 * (18 - abs(on_sky) ** 2) / 24
    return signal.sign * energy * binary.mass_seconds * lal.C_SI / binary.distance * left * pattern
