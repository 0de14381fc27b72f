"""Time and peak memory of bilby_memory_reweight and add_memory, start-up included.

    python benchmarks/reweight_command.py            sizes, and --npool 2 against one process
    python benchmarks/reweight_command.py --large    100,000 samples, and a release file of 2 GB

The events are simulated: IMRPhenomXPHM at 2048 Hz in two detectors, with calibration splines.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import bilby
import h5py
import numpy as np
import pandas as pd

from bilby_memory_hier import add_memory

START = 1_187_000_000
DISTINCT_SAMPLES = 25
NODES = 10

# A child's peak memory starts from its parent's, so a small process stands between.
MEASURE = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss]))
"""
ADD_MEMORY = """
import pickle, sys
from bilby_memory_hier import add_memory
add_memory(*pickle.load(open(sys.argv[1], "rb")))
"""


def simulate(folder, count, duration=4, total_mass=65):
    """A result of ``count`` samples, with its data dump in ``folder``, and its likelihood."""
    rng = np.random.default_rng(0)
    bilby.core.utils.random.seed(0)
    detectors = bilby.gw.detector.InterferometerList(["H1", "L1"])
    detectors.set_strain_data_from_power_spectral_densities(2048, duration, START)
    generator = bilby.gw.WaveformGenerator(
        frequency_domain_source_model=bilby.gw.source.lal_binary_black_hole,
        duration=duration,
        sampling_frequency=2048,
        waveform_arguments=dict(waveform_approximant="IMRPhenomXPHM", reference_frequency=20.0),
    )
    priors = bilby.gw.prior.BBHPriorDict()
    for name in ("mass_1", "mass_2", "chirp_mass", "mass_ratio", "luminosity_distance"):
        del priors[name]
    samples = pd.DataFrame(priors.sample(DISTINCT_SAMPLES))
    samples["mass_1"] = total_mass * rng.uniform(0.5, 0.65, len(samples))
    samples["mass_2"] = total_mass - samples.mass_1
    samples = samples.assign(luminosity_distance=1500.0, geocent_time=START + duration - 2.0)
    for detector in detectors:
        prefix = f"recalib_{detector.name}_"
        detector.calibration_model = bilby.gw.calibration.CubicSpline(prefix, 20, 1024, NODES)
        for name in (f"{kind}_{n}" for kind in ("amplitude", "phase") for n in range(NODES)):
            samples[prefix + name] = rng.normal(0, 0.03, len(samples))
    likelihood = bilby.gw.GravitationalWaveTransient(detectors, generator)
    rows = samples.to_dict("records")
    for row in rows:
        bilby.gw.conversion.compute_snrs(row, likelihood)
        row.update({f"derived_{n}": rng.normal() for n in range(60)})
    (folder / "data.pickle").write_bytes(pickle.dumps(detectors))
    posterior = pd.DataFrame(rows).iloc[np.arange(count) % len(rows)].reset_index(drop=True)
    meta_data = {"likelihood": likelihood.meta_data, "data_dump": "data.pickle"}
    result = bilby.core.result.Result(
        priors=priors, search_parameter_keys=list(priors), posterior=posterior, meta_data=meta_data
    )
    return result, likelihood


def measure(title, *arguments):
    command = [sys.executable, "-c", MEASURE, sys.executable, *map(str, arguments)]
    clock, cpu, kilobytes = json.loads(subprocess.check_output(command))
    print(f"| {title} | {clock:.1f} | {cpu:.1f} | {kilobytes / 1024:.0f} |", flush=True)
    return clock


def reweight(title, path, *options):
    module = "bilby_memory_hier.cli.reweight"
    return measure(
        f"command, {title}", "-m", module, path, "--overwrite", "--no-progress", *options
    )


def saved(folder, name, *arguments):
    result, _ = simulate(folder, *arguments)
    result.save_to_file(str(folder / name), overwrite=True)
    return folder / name


def usual(folder):
    for count in (40, 400):
        reweight(f"{count} samples", saved(folder, "a.hdf5", count))
    path = saved(folder, "a.hdf5", 4000)
    one = reweight("4,000 samples", path)
    two = reweight("4,000 samples, --npool 2", path, "--npool", 2)
    reweight("40 samples, 128 s, 6 solar masses", saved(folder, "a.hdf5", 40, 128, 6))
    for count in (40, 400, 4000):
        (folder / "inputs").write_bytes(pickle.dumps(simulate(folder, count)))
        measure(f"add_memory, {count:,} samples", "-c", ADD_MEMORY, folder / "inputs")
    print(f"\nBy the clock, --npool 2 is {one / two:.2f} times faster than one process.")
    inputs = simulate(folder, 2000)
    add_memory(inputs[0].posterior[:1], inputs[1])
    one, two = (timeit.timeit(partial(add_memory, *inputs, npool), number=1) for npool in (1, 2))
    print(
        f"add_memory(npool=2) on 2,000 samples, without start-up, is {one / two:.2f} times faster."
    )


def release(folder):
    """A PESummary file of 2 GB: a small label to reweight, and a Mixed one for the rest."""
    result, likelihood = simulate(folder, 400)
    table = result.posterior.map(np.real).to_records(index=False)
    config = {
        "detectors": "[H1, L1]",
        "duration": 4,
        "sampling-frequency": 2048,
        "trigger-time": START + 2,
        **likelihood.waveform_generator.waveform_arguments,
    }
    block = np.tile(table, 100)
    with h5py.File(folder / "release.h5", "w") as file:
        file["C01:IMRPhenomXPHM/posterior_samples"] = table
        for key, value in config.items():
            file[f"C01:IMRPhenomXPHM/config_file/config/{key}"] = [str(value).encode()]
        size = len(block) * -(-(2 << 30) // block.nbytes)
        mixed = file.create_dataset("C01:Mixed/posterior_samples", (size,), table.dtype)
        for start in range(0, size, len(block)):
            mixed[start : start + len(block)] = block
    title = f"PESummary file of 2 GB ({size:,} Mixed samples)"
    reweight(title, folder / "release.h5", "--data-dump", folder / "data.pickle")


def large(folder):
    release(folder)
    path = saved(folder, "a.json", 100_000)
    reweight(f"100,000 samples in {path.stat().st_size / 1e6:.0f} MB of JSON", path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="about 30 minutes and 5 GB of disk")
    benchmark = large if parser.parse_args().large else usual
    bilby.core.utils.logger.setLevel("ERROR")
    print("| Work | Clock (s) | CPU (s) | Peak memory (MB) |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        benchmark(Path(scratch))
