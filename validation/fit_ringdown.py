"""Fit the package's model of the (2, 0) ringdown, and write its coefficients.

Run from the project's folder, with LAL_DATA_PATH at the folder of NRSur7dq2.h5:
python -m validation.fit_ringdown

The fit is to binaries with aligned spins from the surrogate NRSur7dq2 (Blackman et al. 2017), whose
(2, 0) mode has the ringdown and no memory, and to a plunging test mass.
"""

import json
from pathlib import Path
from typing import NamedTuple

import lal
import lalsimulation
import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import least_squares

from bilby_memory_hier.waveform import ringdown
from bilby_memory_hier.waveform.emission import Emission, Stretch, View, rise
from bilby_memory_hier.waveform.family import linked_modes
from bilby_memory_hier.waveform.merger import find_merger
from validation.plunge import plunge

# Remnant masses from the merger, and the window that takes the shapes to zero at both ends.
TIMES = np.arange(-200.0, 81.0, 2.0)
WINDOW = rise((TIMES - TIMES[0]) / 100) * rise((TIMES[-1] - TIMES) / 20)
# The one plunge counts as this share of the binaries, since it alone holds the fit's far end.
PLUNGE_SHARE = 0.1


class Example(NamedTuple):
    """``R h_20 / M`` against masses from the merger."""

    remnant: ringdown.Remnant
    mode: CubicSpline

    @classmethod
    def of(cls, remnant, times, h_20, h_22):
        news = CubicSpline(times, h_22)(times, 1)
        stretch = Stretch(np.array([news.conj(), news]), times[0], times[1] - times[0])
        merger = find_merger(Emission(((2, -2), (2, 2)), View(0, 0), [stretch]))
        return cls(remnant, CubicSpline(times - merger.time, h_20))

    def sampled(self, delay):
        times = self.remnant.mass * (TIMES + self.remnant.delay_weights() @ delay)
        return self.mode(times) * WINDOW


def from_surrogate(mass_ratio, spins):
    masses = np.array([1, mass_ratio]) / (1 + mass_ratio)
    head = lalsimulation.SimInspiralChooseTDModes(
        0, lal.MTSUN_SI, *masses * lal.MSUN_SI, 0, 0, spins[0], 0, 0, spins[1], 0, 0, lal.MRSUN_SI,
        None, 2, lalsimulation.NRSur7dq2,
    )  # fmt: skip
    h_20, h_22 = (linked_modes(head)[2, m].data.data for m in (0, 2))
    times = np.arange(len(h_20), dtype=float)
    # LAL's basis is a quarter turn from that of the memory's formula.
    return Example.of(ringdown.Remnant.of(masses, spins), times, -h_20.real, h_22)


def from_plunge():
    tiny = 1e-6
    times, h_20, h_22 = plunge()
    return Example.of(ringdown.Remnant(tiny, 1.0, 0.0, 0.0), times, tiny * h_20, h_22)


def fit(binaries):
    """The file's contents, and the root mean square of the binaries' relative errors."""
    rng = np.random.default_rng(20)
    examples = [
        from_surrogate(rng.uniform(0.5, 1), rng.uniform(-0.8, 0.8, 2)) for _ in range(binaries)
    ]
    examples.append(from_plunge())
    weights = np.array([[1 / each.remnant.symmetric_mass_ratio] for each in examples])
    weights[-1] *= np.sqrt(PLUNGE_SHARE * binaries)
    design = weights * [each.remnant.shape_weights() for each in examples]

    def solve(delay):
        modes = weights * [each.sampled(delay) for each in examples]
        shapes = np.linalg.lstsq(design, modes)[0]
        return shapes, modes, modes - design @ shapes

    delay = least_squares(lambda delay: solve(delay)[2].ravel(), [10.0, 0.0, 0.0]).x
    shapes, modes, misses = solve(delay)
    errors = np.linalg.norm(misses, axis=1) / np.linalg.norm(modes, axis=1)
    contents = {
        "made_by": "python -m validation.fit_ringdown",
        "start": TIMES[0],
        "step": TIMES[1] - TIMES[0],
        "delay": delay.round(3).tolist(),
        "shapes": shapes.round(5).tolist(),
    }
    return contents, np.sqrt(np.mean(errors[:-1] ** 2))


if __name__ == "__main__":
    contents, error = fit(binaries=300)
    lines = ",\n".join(f' "{key}": {json.dumps(value)}' for key, value in contents.items())
    path = Path(ringdown.__file__).with_name(ringdown.FIT_FILE)
    path.write_text(f"{{\n{lines}\n}}\n")
    print(f"Wrote {path}. The binaries' modes are fitted to {error:.1%}, rms.")
