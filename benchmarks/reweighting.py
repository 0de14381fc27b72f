"""The cost of reweighting one sample, model by model, beside bilby and gwmemory.

python benchmarks/reweighting.py

Every figure is CPU time on one core, through add_memory: the waveform, the memory, the frame
check and both detectors' inner products. Each call is timed in turn with its peer.
"""

from timing import one_core

one_core()

import importlib.util  # noqa: E402
import time  # noqa: E402

import bilby  # noqa: E402
import gwmemory  # noqa: E402
import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402

from bilby_memory_hier import add_memory  # noqa: E402
from bilby_memory_hier.waveform.binary import Binary  # noqa: E402

SPIN_TAYLOR = dict(PhenomXPrecVersion=320, PhenomXPFinalSpinMod=2)
# Name, waveform arguments and the number of samples in each of three rounds.
MODELS = [
    ("IMRPhenomXPHM", {}, 100),
    ("IMRPhenomXPHM", SPIN_TAYLOR, 50),
    ("IMRPhenomXO4a", {}, 40),
    ("IMRPhenomXPNR", {}, 40),
    ("IMRPhenomTPHM", {}, 100),
    ("SEOBNRv4PHM", {}, 4),
    ("SEOBNRv5PHM", {}, 30),
    *((f"IMRPhenom{name}", {}, 100) for name in ["XHM", "THM", "HM", "XP", "Pv2", "XAS", "D"]),
]
ALIGNED = ("XHM", "THM", "mHM", "XAS", "D")
CATALOG_SAMPLES = 152 * 4000


def draw(rng, count, total_mass, aligned):
    total, ratio = total_mass * rng.uniform(0.95, 1.05, count), rng.uniform(0.5, 1, count)
    columns = dict(mass_1=total / (1 + ratio), mass_2=total * ratio / (1 + ratio))
    columns |= {name: rng.uniform(0, 0.8, count) for name in ("a_1", "a_2")}
    columns |= {name: np.arccos(rng.uniform(-1, 1, count)) for name in ("tilt_1", "tilt_2")}
    columns |= dict(tilt_1=0.0, tilt_2=np.pi) if aligned else {}
    columns |= {name: rng.uniform(0, np.pi, count) for name in ("phi_12", "phi_jl", "psi", "phase")}
    columns |= dict(theta_jn=np.arccos(rng.uniform(-1, 1, count)), luminosity_distance=500.0)
    return pd.DataFrame(columns | dict(ra=1.0, dec=0.3, geocent_time=1000.0))


def likelihood_of(name, arguments, duration):
    detectors = bilby.gw.detector.InterferometerList(["H1", "L1"])
    detectors.set_strain_data_from_power_spectral_densities(2048, duration, 1002 - duration)
    generators = bilby.gw.waveform_generator
    kind = generators.GWSignalWaveformGenerator if "v5" in name else generators.WaveformGenerator
    generator = kind(
        duration=duration,
        sampling_frequency=2048,
        frequency_domain_source_model=bilby.gw.source.lal_binary_black_hole,
        waveform_arguments=dict(
            arguments, waveform_approximant=name, reference_frequency=20.0, minimum_frequency=20.0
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


def measure(name, arguments, count, total_mass=65, duration=4, peer=None):
    """The median, over three rounds, of ours, one bilby likelihood and the peer, per sample."""
    likelihood, rng = likelihood_of(name, arguments, duration), np.random.default_rng(2027)
    rounds = []
    for size in (2, count, count, count):  # the first round probes the model and compiles
        samples = draw(rng, size, total_mass, name.endswith(ALIGNED))
        rows = samples.to_dict("records")
        ours = milliseconds(lambda frame: add_memory(frame, likelihood), [samples]) / size
        theirs = milliseconds(likelihood.log_likelihood_ratio, rows)
        rounds.append([ours, theirs, milliseconds(peer, rows[:8]) if peer else np.nan])
    return np.median(rounds[1:], axis=0)


def main():
    bilby.core.utils.logger.setLevel("ERROR")
    ours, theirs, peer = measure(*MODELS[0], peer=gwmemory_waveform)
    print(
        f"IMRPhenomXPHM: {ours:.1f} ms a sample; gwmemory and one bilby likelihood "
        f"{peer + theirs:.0f} ms; {(peer + theirs) / ours:.1f} times faster\n"
    )
    print("| Model | Total mass, segment | ms a sample | bilby likelihoods | Core-hours |")
    print("| --- | --- | ---: | ---: | ---: |")
    cases = [(*model, 65, 4) for model in MODELS]
    cases += [("IMRPhenomXPHM", {}, 20, *sizes) for sizes in [(300, 4), (15, 16), (6, 128)]]
    for name, arguments, count, total_mass, duration in cases:
        if "v5" in name and importlib.util.find_spec("pyseobnr") is None:
            continue
        ours, theirs, _ = measure(name, arguments, count, total_mass, duration)
        print(
            f"| {name}{'-SpinTaylor' if arguments else ''} | {total_mass}, {duration} s "
            f"| {ours:.1f} | {ours / theirs:.2f} | {ours * CATALOG_SAMPLES / 3.6e6:.2g} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
