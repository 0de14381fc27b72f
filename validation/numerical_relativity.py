"""Does each model's memory have the sign and the size of numerical relativity's?

Run from the project's folder: python -m validation.numerical_relativity FILE

FILE holds the end of one SXS merger with its memory, from keefemitman/qnmfinder: equal masses, and
spins of 0.6 and -0.6. It has ``time`` in masses, ``modes``, and their ``strain`` as R h / M.

Its time, its orbital phase and its overall sign are fitted to a model's oscillations, without the
m = 0 modes. Those modes then test the memory.
"""

import sys
from typing import NamedTuple

import bilby
import lal
import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize

from bilby_memory_hier import memory_time_series
from bilby_memory_hier.core.logs import quiet_bilby
from bilby_memory_hier.waveform.emission import Series, rise, transform
from bilby_memory_hier.waveform.memory import MemoryWaveform
from bilby_memory_hier.waveform.merger import find_merger

DURATION, SAMPLING_FREQUENCY = 2, 1024
# The masses over which a hybrid passes from the surrogate to the simulation.
_BLEND = 20
MODELS = {
    "IMRPhenomXPHM": {},
    "IMRPhenomXPHM without (3, 2)": {"mode_array": [[2, 2], [2, 1], [3, 3], [4, 4]]},
    "IMRPhenomTHM": {},
}


def waveform_generator(approximant, **arguments):
    band = dict(reference_frequency=25.0, minimum_frequency=20.0)
    return bilby.gw.WaveformGenerator(
        DURATION,
        SAMPLING_FREQUENCY,
        frequency_domain_source_model=bilby.gw.source.lal_binary_black_hole,
        waveform_arguments=band | arguments | {"waveform_approximant": approximant},
    )


def simulated_binary(total_mass):
    return dict(
        total_mass=total_mass, mass_ratio=1.0, a_1=0.6, a_2=0.6, tilt_1=0.0, tilt_2=np.pi,
        phi_12=0.0, phi_jl=0.0, theta_jn=np.pi / 2, phase=0.0, luminosity_distance=1000.0,
    )  # fmt: skip


class Placed(NamedTuple):
    """The simulation's modes on a model's clock, in its frame and its polarisation basis."""

    modes: tuple
    strain: CubicSpline
    # The match of the oscillations with this overall sign, and with the other.
    matches: tuple[float, float]


def placed_on(signal, path):
    stretch, mass = signal.emission.stretches[0], signal.binary.mass_seconds
    with np.load(path) as file:
        modes = tuple(map(tuple, file["modes"].tolist()))
        own_times = file["time"] * mass
        strain = file["strain"] * (mass * lal.C_SI / signal.binary.distance)
    shared = [mode for mode in signal.emission.modes if mode[1] and mode in modes]
    simulated = CubicSpline(own_times, strain[:, [modes.index(mode) for mode in shared]])
    merger = find_merger(signal.emission).time
    times = stretch.start + stretch.step * np.arange(stretch.news.shape[1])
    near = np.abs(times - merger) < 40 * mass
    model = stretch.news[[signal.emission.modes.index(mode) for mode in shared]][:, near].T

    def mismatch(point, sign):
        shift, turn = point
        news = simulated(times[near] - merger - shift * mass, 1)
        news = sign * news * np.exp(1j * turn * np.array(shared)[:, 1])
        return 1 - np.vdot(model, news).real / np.linalg.norm(model) / np.linalg.norm(news)

    best = {}
    for sign in (1, -1):
        starts = sorted(
            ((-6, turn) for turn in np.arange(16) * np.pi / 8), key=lambda x: mismatch(x, sign)
        )
        fits = (minimize(mismatch, start, sign, method="Nelder-Mead") for start in starts[:2])
        best[sign] = min(fits, key=lambda fit: fit.fun)
    sign = min(best, key=lambda sign: best[sign].fun)
    shift, turn = best[sign].x
    strain = sign * strain * np.exp(1j * turn * np.array(modes)[:, 1])
    spline = CubicSpline(own_times + merger + shift * mass, strain)
    return Placed(modes, spline, (1 - best[sign].fun, 1 - best[-sign].fun))


def simulation_less_surrogate(signal, path):
    """What turns a surrogate's waveform, with its memory, into the simulation where that exists."""
    emission, placed = signal.emission, placed_on(signal, path)
    news, start, step = (getattr(emission.stretches[0], key) for key in ("news", "start", "step"))
    times = start + step * np.arange(news.shape[1])
    rate = emission.view.weights(emission.modes) @ news + signal.rates[0].values[-len(times) :]
    first, last = placed.strain.x[[0, -1]]
    simulated = placed.strain(times.clip(first, last), 1) @ emission.view.weights(placed.modes)
    blend = rise((times - first) / (_BLEND * signal.binary.mass_seconds))
    return transform([Series(blend * (simulated - rate), start, step)], signal.settings, True)


def compare(model, path):
    """The model's memory over the simulation's, seen edge-on, and the oscillations' matches."""
    generator = waveform_generator(model.split()[0], **MODELS[model])
    parameters = simulated_binary(total_mass=100)
    signal = MemoryWaveform(generator).signal(parameters)
    placed = placed_on(signal, path)
    ends = placed.strain.x[[0, -1]]
    weights = signal.emission.view.weights(placed.modes) * [m == 0 for _, m in placed.modes]
    simulated = np.diff((placed.strain(ends) @ weights).real)[0]
    memory = memory_time_series(parameters, generator, merger_time=1.0)["plus"]
    ours = np.diff(np.interp(ends, generator.time_array - 1.0, memory))[0]
    return {"ratio": ours / simulated, "match": placed.matches[0], "flipped": placed.matches[1]}


def run(path):
    with quiet_bilby():
        return {model: compare(model, path) for model in MODELS}


if __name__ == "__main__":
    for model, figures in run(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__)).items():
        print(model, {key: round(float(value), 4) for key, value in figures.items()})
