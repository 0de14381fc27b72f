"""Does every sample that bilby can evaluate get a memory?

python -m validation.waveform_scan [--draws N] [MODEL ...]

Binaries are drawn over the priors of the LVK's releases, with their settings, and each parameter is
often put on or beside an edge. One in five is heavy and nearly face-on. Every draw is compared
with bilby's waveform, in the time domain too. A model whose data or package is absent is skipped.
"""

import argparse
import functools
import importlib.util
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import NamedTuple
from unittest import mock

import bilby
import lal
import lalsimulation
import numpy as np

from bilby_memory_hier.core.errors import WaveformFailure
from bilby_memory_hier.core.logs import quiet_bilby
from bilby_memory_hier.waveform.families import family_of
from bilby_memory_hier.waveform.memory import MemoryWaveform
from bilby_memory_hier.waveform.time_domain import TimeDomainFamily


class Model(NamedTuple):
    approximant: str
    draws: int = 10_000
    arguments: tuple = ()
    lightest: float = 8.0
    lowest_ratio: float = 0.05
    # The waveform's minimum frequencies, from which a run takes one.
    starts: tuple = (10.0, 13.33, 20.0)


MODELS = {
    "XPHM": Model("IMRPhenomXPHM"),
    "SpinTaylor": Model(
        "IMRPhenomXPHM", arguments=(("PhenomXPrecVersion", 320), ("PhenomXPFinalSpinMod", 2))
    ),
    "XO4a": Model("IMRPhenomXO4a"),
    "XPNR": Model("IMRPhenomXPNR"),
    "TPHM": Model("IMRPhenomTPHM", lightest=15.0),
    "NRSur7dq2": Model("NRSur7dq2", lightest=60.0, lowest_ratio=1 / 3, starts=(0.0, 0.0, 20.0)),
    "NRSur7dq4": Model("NRSur7dq4", lightest=60.0, lowest_ratio=1 / 6, starts=(0.0, 0.0, 20.0)),
    "SEOBNRv4PHM": Model("SEOBNRv4PHM", draws=60, lightest=40.0, lowest_ratio=0.125),
    "SEOBNRv5PHM": Model("SEOBNRv5PHM", draws=500, lightest=20.0),
}
HEAVY, HEAVIEST, FACE_ON = 250.0, 600.0, 0.4


def crowded(rng, value, low, high):
    """The value, or one time in four an edge: exactly, or from 1e-6 to 0.1 of the range away."""
    if rng.random() > 0.25:
        return value
    gap = (high - low) * 10 ** rng.uniform(-6, -1) * (rng.random() > 0.3)
    return low + gap if rng.random() < 0.5 else high - gap


def draw(rng, model):
    """A binary, and whether it is one of the heavy, nearly face-on ones."""
    special = rng.random() < 0.2
    # Light binaries are slow, so they are drawn less often.
    lightest = HEAVY if special else model.lightest if rng.random() < 0.06 else 60.0
    total = np.exp(rng.uniform(np.log(max(lightest, model.lightest)), np.log(HEAVIEST)))
    # The lighter black hole has at least 3 solar masses.
    lowest = max(model.lowest_ratio, 3 / (total - 3))
    ratio = crowded(rng, rng.uniform(lowest, 1), lowest, 1)
    sample = dict(mass_1=total / (1 + ratio), luminosity_distance=1000.0)
    sample["mass_2"] = sample["mass_1"] * ratio
    sample |= {name: crowded(rng, rng.uniform(0, 0.99), 0, 0.99) for name in ("a_1", "a_2")}
    for name in ("tilt_1", "tilt_2", "theta_jn"):
        sample[name] = crowded(rng, np.arccos(rng.uniform(-1, 1)), 0, np.pi)
    sample |= {name: rng.uniform(0, 2 * np.pi) for name in ("phi_12", "phi_jl", "phase")}
    if special:
        angle = crowded(rng, np.arccos(rng.uniform(np.cos(FACE_ON), 1)), 0, FACE_ON)
        sample["theta_jn"] = angle if rng.random() < 0.5 else np.pi - angle
    return sample, special


def run_settings(rng, model, sample):
    """A start, reference frequency, duration and sampling rate that a release might use."""
    masses = np.array([sample["mass_1"], sample["mass_2"]])
    total = masses.sum()
    start = float(rng.choice(model.starts))
    if 0 < start * total < 1000:
        start = 20.0
    reference = 10.0 if start == 10 and rng.random() < 0.5 else 20.0
    chirp = lalsimulation.SimInspiralChirpTimeBound(20, *masses * lal.MSUN_SI, 0, 0)
    duration = 8 if start == 0 else 2 ** int(np.ceil(np.log2(chirp + 2.1)))
    rate = 4096 if total < 30 else 2048 if total < 70 or rng.random() < 0.3 else 1024
    if model.approximant.startswith("SEOBNR"):
        # These refuse a start within 10.5 masses of the merger, or a ringdown past the Nyquist.
        start = reference = min(start, 2.0 ** np.floor(np.log2(1700 / total)))
        rate = max(rate, 2 ** int(np.ceil(np.log2(1.3e5 / total))))
    return start, reference, duration, rate


@functools.cache
def waveform_of(model, start, reference, duration, rate):
    generators = bilby.gw.waveform_generator
    is_v5 = "v5" in model.approximant
    kind = generators.GWSignalWaveformGenerator if is_v5 else generators.WaveformGenerator
    arguments = dict(
        model.arguments,
        waveform_approximant=model.approximant,
        minimum_frequency=start,
        reference_frequency=reference,
        maximum_frequency=rate * 7 / 16,
    )
    return MemoryWaveform(
        kind(
            duration=duration,
            sampling_frequency=rate,
            frequency_domain_source_model=bilby.gw.source.lal_binary_black_hole,
            waveform_arguments=arguments,
        )
    )


def cases(name, count, seed=2605):
    """For each draw: the model and the run's settings, the binary, and whether it is heavy."""
    model, rng = MODELS[name], np.random.default_rng([seed, *name.encode()])
    for _ in range(count):
        sample, special = draw(rng, model)
        yield (model, *run_settings(rng, model, sample)), sample, special


def why_no_memory(run, sample):
    """None if the sample gets a memory. An error other than a failed row ends the scan."""
    try:
        with quiet_bilby(), mock.patch.object(TimeDomainFamily, "check_every", 1):
            memory = waveform_of(*run).signal(sample).memory
    except WaveformFailure as failure:
        return str(failure)
    return None if np.isfinite([*memory.values()]).all() else "its memory is not finite"


def bilby_evaluates(run, sample):
    try:
        with quiet_bilby():
            return bool(waveform_of(*run).polarizations(sample)["plus"].any())
    except WaveformFailure:
        return False


class Worker:
    """A process to call LAL in. IMRPhenomXPNR crashes on some heavy binaries, in bilby too."""

    def __init__(self):
        self.pool = ProcessPoolExecutor(1)

    def call(self, function, *arguments, if_crashed):
        try:
            return self.pool.submit(function, *arguments).result()
        except BrokenProcessPool:
            self.pool = ProcessPoolExecutor(1)
            return if_crashed


def tallies(name, count):
    """After each draw: how many bilby evaluates and how many fail, in all and among heavy ones."""
    counts, worker = Counter(), Worker()
    for number, (run, sample, special) in enumerate(cases(name, count)):
        reason = worker.call(why_no_memory, run, sample, if_crashed="LAL crashed")
        if not reason or worker.call(bilby_evaluates, run, sample, if_crashed=False):
            if reason:
                print(f"{name} draw {number}: {reason}", flush=True)
            for group in ("all", "heavy")[: 1 + special]:
                counts[group, "evaluated"] += 1
                counts[group, "failed"] += bool(reason)
        yield counts
    worker.pool.shutdown()


def is_available(name):
    approximant = MODELS[name].approximant
    if "v5" in approximant:
        return importlib.util.find_spec("pyseobnr") is not None
    file = family_of(approximant).data_file(approximant)
    has_data = file is None or lal.FileResolvePath(file) is not None
    return has_data and hasattr(lalsimulation, approximant)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--draws", type=int)
    args = parser.parse_args()
    print("| Model | Draws | bilby evaluates | No memory | Heavy, face-on | No memory |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for name in filter(is_available, args.models or MODELS):
        count = args.draws or MODELS[name].draws
        *_, counts = tallies(name, count)
        cells = [
            counts[group, key] for group in ("all", "heavy") for key in ("evaluated", "failed")
        ]
        row = [name, count, *cells]
        print("|", " | ".join(map(str, row)), "|", flush=True)


if __name__ == "__main__":
    main()
