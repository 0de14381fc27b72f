"""The cost of reweighting one sample, model by model, beside bilby and gwmemory.

python benchmarks/reweighting.py [MODEL ...]

Every figure is CPU time on one core, through add_memory: the waveform, the memory, the frame
check and both detectors' inner products. Each call is timed in turn with its peer. SEOBNRv5PHM
needs the eob extra, and the surrogate needs NRSur7dq2.h5 in LAL_DATA_PATH.
"""

from timing import one_core

one_core()

import importlib.util  # noqa: E402
import sys  # noqa: E402
import time  # noqa: E402
from typing import NamedTuple  # noqa: E402

import bilby  # noqa: E402
import gwmemory  # noqa: E402
import lal  # noqa: E402
import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402

from bilby_memory_hier import add_memory  # noqa: E402
from bilby_memory_hier.waveform.binary import Binary  # noqa: E402

SPIN_TAYLOR = dict(PhenomXPrecVersion=320, PhenomXPFinalSpinMod=2)


class Case(NamedTuple):
    """A model, the number of samples in each of three rounds, and the run's settings."""

    name: str
    count: int
    total_mass: float = 65
    duration: float = 4
    rate: float = 2048
    start: float = 20
    arguments: dict | None = None

    @property
    def label(self):
        return self.name + "-SpinTaylor" * (self.arguments == SPIN_TAYLOR)


# The surrogate's and SEOBNRv5PHM's settings are those of the LVK's releases.
V5 = dict(lmax_nyquist=1)
CASES = [
    Case("IMRPhenomXPHM", 200),
    Case("IMRPhenomXPHM", 200, arguments=SPIN_TAYLOR),
    Case("IMRPhenomXO4a", 200),
    Case("IMRPhenomXPNR", 150),
    Case("IMRPhenomTPHM", 100),
    Case("SEOBNRv4PHM", 4),
    Case("SEOBNRv5PHM", 20, 150, 4, 1024, arguments=V5),
    Case("SEOBNRv5PHM", 20, 65, 4, 1024, 13.33, V5),
    Case("SEOBNRv5PHM", 15, 30, 8, 2048, arguments=V5),
    Case("SEOBNRv5PHM", 10, 15, 16, 4096, arguments=V5),
    Case("NRSur7dq2", 100, 75, 8, 2048, 0),
    Case("NRSur7dq2", 100, 100, 4, 1024, 0),
    Case("NRSur7dq2", 100, 300, 8, 1024, 0),
    Case("NRSur7dq2", 100, 100, 8, 2048, 20),
    *(Case(f"IMRPhenom{name}", 100) for name in ["XHM", "THM", "HM", "XP", "Pv2", "XAS", "D"]),
    Case("IMRPhenomXPHM", 200, 300),
    Case("IMRPhenomXPHM", 50, 15, 16),
    Case("IMRPhenomXPHM", 20, 6, 128),
]
ALIGNED = ("XHM", "THM", "mHM", "XAS", "D")
FEW, EVENT_SAMPLES = 3, 4000
CATALOG_SAMPLES = 152 * EVENT_SAMPLES


def draw(rng, count, total_mass, aligned):
    total, ratio = total_mass * rng.uniform(0.95, 1.05, count), rng.uniform(0.5, 1, count)
    columns = dict(mass_1=total / (1 + ratio), mass_2=total * ratio / (1 + ratio))
    columns |= {name: rng.uniform(0, 0.8, count) for name in ("a_1", "a_2")}
    columns |= {name: np.arccos(rng.uniform(-1, 1, count)) for name in ("tilt_1", "tilt_2")}
    columns |= dict(tilt_1=0.0, tilt_2=np.pi) if aligned else {}
    columns |= {name: rng.uniform(0, np.pi, count) for name in ("phi_12", "phi_jl", "psi", "phase")}
    columns |= dict(theta_jn=np.arccos(rng.uniform(-1, 1, count)), luminosity_distance=500.0)
    return pd.DataFrame(columns | dict(ra=1.0, dec=0.3, geocent_time=1000.0))


def likelihood_of(case):
    name, duration = case.name, case.duration
    detectors = bilby.gw.detector.InterferometerList(["H1", "L1"])
    detectors.set_strain_data_from_power_spectral_densities(case.rate, duration, 1002 - duration)
    generators = bilby.gw.waveform_generator
    kind = generators.GWSignalWaveformGenerator if "v5" in name else generators.WaveformGenerator
    generator = kind(
        duration=duration,
        sampling_frequency=case.rate,
        frequency_domain_source_model=bilby.gw.source.lal_binary_black_hole,
        waveform_arguments=dict(
            case.arguments or {},
            waveform_approximant=name,
            reference_frequency=20.0,
            minimum_frequency=float(case.start),
        ),
    )
    return bilby.gw.GravitationalWaveTransient(detectors, generator)


def gwmemory_waveform(row):
    spins = Binary.from_parameters(row, 20.0).spins
    gwmemory.frequency_domain_memory(
        model="IMRPhenomXPHM", q=row["mass_1"] / row["mass_2"],
        total_mass=row["mass_1"] + row["mass_2"], spin_1=spins[:3], spin_2=spins[3:],
        distance=row["luminosity_distance"], inc=row["theta_jn"], phase=row["phase"],
        duration=4, sampling_frequency=2048,
    )  # fmt: skip


def milliseconds(function, items):
    start = time.process_time()
    for item in items:
        function(item)
    return 1e3 * (time.process_time() - start) / len(items)


def measure(case, peer=None):
    """The median, over three rounds, of ours, one bilby likelihood and the peer, per sample."""
    likelihood, rng = likelihood_of(case), np.random.default_rng(2027)
    rounds = []
    for size in (2 * FEW, *[case.count + FEW] * 3):  # the first round probes the model
        samples = draw(rng, size, case.total_mass, case.name.endswith(ALIGNED))
        rows = samples.to_dict("records")
        whole, few = (
            milliseconds(lambda frame: add_memory(frame, likelihood), [frame])
            for frame in (samples, samples[:FEW])
        )
        # An event's first checks cost several waveforms, which its 4,000 samples share.
        ours = (whole - few) / (size - FEW) + few / EVENT_SAMPLES
        theirs = milliseconds(likelihood.log_likelihood_ratio, rows)
        rounds.append([ours, theirs, milliseconds(peer, rows[:8]) if peer else np.nan])
    return np.median(rounds[1:], axis=0)


def is_available(name):
    if "v5" in name:
        return importlib.util.find_spec("pyseobnr") is not None
    return name != "NRSur7dq2" or lal.FileResolvePath("NRSur7dq2.h5") is not None


def main():
    bilby.core.utils.logger.setLevel("ERROR")
    cases = [case for case in CASES if case.label in (sys.argv[1:] or [case.label])]
    if CASES[0] in cases:
        ours, theirs, peer = measure(CASES[0], peer=gwmemory_waveform)
        print(
            f"IMRPhenomXPHM: {ours:.1f} ms a sample; gwmemory and one bilby likelihood "
            f"{peer + theirs:.0f} ms; {(peer + theirs) / ours:.1f} times faster\n"
        )
    print(
        "| Model | Total mass | Data | From (Hz) | ms a sample | bilby likelihoods | Core-hours |"
    )
    print("| --- | ---: | --- | ---: | ---: | ---: | ---: |")
    for case in (case for case in cases if is_available(case.name)):
        ours, theirs, _ = measure(case)
        print(
            f"| {case.label} | {case.total_mass} | {case.duration} s, {case.rate} Hz "
            f"| {case.start} | {ours:.1f} | {ours / theirs:.2f} "
            f"| {ours * CATALOG_SAMPLES / 3.6e6:.2g} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
