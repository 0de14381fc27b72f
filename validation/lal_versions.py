"""What a change to a LAL model does to mu / sigma, and to the SNRs that a run stored.

python -m validation.lal_versions MODEL FOLDER

FOLDER holds the other lalsuite, from ``pip install --no-deps --target FOLDER lalsuite==VERSION``.
Each simulated event is a binary's waveform under that version, in Gaussian noise. An event's true
parameters are distributed as one of its posterior samples is, so they stand for one. The sample
is then evaluated under both versions.
"""

import argparse
import os
import pickle
import subprocess
import sys
from pathlib import Path

import bilby
import lalsimulation
import numpy as np

from bilby_memory_hier.core.errors import WaveformFailure
from bilby_memory_hier.waveform.memory import MemoryWaveform

MODELS = {
    "SpinTaylor": dict(
        waveform_approximant="IMRPhenomXPHM", PhenomXPrecVersion=320, PhenomXPFinalSpinMod=2
    ),
    "XPHM": dict(waveform_approximant="IMRPhenomXPHM"),
    "XO4a": dict(waveform_approximant="IMRPhenomXO4a"),
    "TPHM": dict(waveform_approximant="IMRPhenomTPHM"),
}
# Total masses in the detector's frame.
MASSES = [(30, 80), (80, 140), (140, 250), (250, 400)]
DURATION, RATE, TIME = 4, 1024, 1e9


def draw(rng, masses):
    """A binary with broad spins, oriented as detected ones are."""
    total, ratio = rng.uniform(*masses), rng.uniform(0.25, 1)
    cosines = np.linspace(-1, 1, 2001)
    volume = (1 + 6 * cosines**2 + cosines**4) ** 1.5
    return dict(
        mass_1=total / (1 + ratio),
        mass_2=total * ratio / (1 + ratio),
        luminosity_distance=1000.0,
        geocent_time=TIME,
        theta_jn=np.arccos(rng.choice(cosines, p=volume / volume.sum())),
        dec=np.arcsin(rng.uniform(-1, 1)),
        **{name: rng.uniform(0, 0.99) for name in ("a_1", "a_2")},
        **{name: np.arccos(rng.uniform(-1, 1)) for name in ("tilt_1", "tilt_2")},
        **{name: rng.uniform(0, 2 * np.pi) for name in ("phi_12", "phi_jl", "phase", "ra", "psi")},
    )


def whitened_signals(model, samples):
    """Shaped (sample, waveform or memory, detector, frequency). NaN where the model fails."""
    bilby.core.utils.logger.setLevel("ERROR")
    detectors = bilby.gw.detector.InterferometerList(["H1", "L1"])
    detectors.set_strain_data_from_zero_noise(RATE, DURATION, TIME + 2 - DURATION)
    waveform = MemoryWaveform(
        bilby.gw.WaveformGenerator(
            DURATION,
            RATE,
            frequency_domain_source_model=bilby.gw.source.lal_binary_black_hole,
            waveform_arguments=dict(
                MODELS[model], reference_frequency=20.0, minimum_frequency=20.0
            ),
        )
    )
    signals = np.full((len(samples), 2, 2, DURATION * RATE // 2 + 1), np.nan, dtype=complex)
    for row, sample in zip(signals, samples, strict=True):
        try:
            signal = waveform.signal(sample)
        except WaveformFailure:
            continue
        row[:] = [
            [
                d.get_detector_response(h, sample) / d.amplitude_spectral_density_array
                for d in detectors
            ]
            for h in (signal.oscillatory, signal.memory)
        ]
    return signals


def under(folder, model, samples):
    """``whitened_signals`` in a process that finds the folder's lalsuite first."""
    path = os.pathsep.join([str(folder), str(Path(__file__).parents[1])])
    code = (
        "import pickle, sys; from validation.lal_versions import lalsimulation, whitened_signals;"
        "given = pickle.load(sys.stdin.buffer);"
        "pickle.dump((lalsimulation.__version__, whitened_signals(*given)), sys.stdout.buffer)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code],
        input=pickle.dumps((model, samples)),
        env=os.environ | {"PYTHONPATH": path},
        stdout=subprocess.PIPE,
        check=True,
    )
    return pickle.loads(done.stdout)


def changes(theirs, ours, snr, rng):
    """For each sample: the change in mu / sigma, and the worst detector's misses.

    The optimal SNR's miss is a fraction of itself, and the matched-filter SNR's is absolute.
    """
    both = np.isfinite(theirs + ours).all(axis=(1, 2, 3))
    theirs, ours = theirs[both], ours[both]
    scale = snr / np.linalg.norm(theirs[:, :1], axis=(2, 3), keepdims=True)
    noise = rng.normal(size=(*theirs[:, 0].shape, 2)) @ [1, 1j]
    data = scale[:, 0] * theirs[:, 0] + noise

    def values(signals):
        waveform, memory = np.moveaxis(scale * signals, 1, 0)
        score = np.sum(memory.conj() * (data - waveform), axis=(1, 2)).real
        optimal = np.linalg.norm(waveform, axis=2)
        matched = np.sum(waveform.conj() * data, axis=2) / optimal
        return score / np.linalg.norm(memory, axis=(1, 2)), optimal, matched

    before, after = values(theirs), values(ours)
    return (
        after[0] - before[0],
        np.abs(after[1] / before[1] - 1).max(axis=1),
        np.abs(after[2] - before[2]).max(axis=1),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--events", type=int, default=250, help="in each range of mass")
    args, rng = parser.parse_args(), np.random.default_rng(725)
    samples = [draw(rng, masses) for masses in MASSES for _ in range(args.events)]
    version, theirs = under(args.folder, args.model, samples)
    ours = whitened_signals(args.model, samples)
    print(f"{args.model}: lalsimulation {version} against {lalsimulation.__version__}")
    print("Misses are the median, the 99th percentile and the largest.\n")
    print("| Total mass | SNR | Events | rms of mu/sigma | Optimal SNR, % | Matched-filter SNR |")
    print("| --- | ---: | ---: | ---: | --- | --- |")
    groups = (np.split(signals, len(MASSES)) for signals in (theirs, ours))
    for masses, *pair in zip(MASSES, *groups, strict=True):
        for snr in (12, 25):
            shift, *misses = changes(*pair, snr, rng)
            optimal, matched = (
                ", ".join(f"{x:.2g}" for x in unit * np.quantile(miss, [0.5, 0.99, 1]))
                for unit, miss in zip((100, 1), misses, strict=True)
            )
            rms = np.sqrt(np.mean(shift**2))
            label = f"{masses[0]} to {masses[1]}"
            print(f"| {label} | {snr} | {len(shift)} | {rms:.2g} | {optimal} | {matched} |")


if __name__ == "__main__":
    main()
