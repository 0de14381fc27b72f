"""Time and peak memory of loading events and injections, at three sizes, on simulated files.

Each figure comes from a fresh process and includes its imports.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import one_core

SAMPLES = 4000
SIZES = [(10, 60_000), (152, 600_000), (2500, 6_000_000)]
MEMORY = ["memory_amplitude_mean", "memory_amplitude_std"]
PRIORS = {
    "chirp_mass": "bilby.gw.prior.UniformInComponentsChirpMass(minimum=5, maximum=90)",
    "mass_ratio": "bilby.gw.prior.UniformInComponentsMassRatio(minimum=0.1, maximum=1)",
    "luminosity_distance": "bilby.gw.prior.UniformSourceFrame(minimum=10, maximum=9000)",
    **{f"a_{i}": "Uniform(minimum=0, maximum=1)" for i in "12"},
    **{f"tilt_{i}": "Sine()" for i in "12"},
}


def sources(seed, size, mass="mass_1"):
    import numpy as np

    rng = np.random.default_rng(seed)
    ranges = {mass: (20, 40), "mass_ratio": (0.5, 1), "redshift": (0.1, 1)}
    ranges |= {"a_1": (0, 1), "a_2": (0, 1), "cos_tilt_1": (-1, 1), "cos_tilt_2": (-1, 1)}
    ranges |= {MEMORY[0]: (-50, 50), MEMORY[1]: (10, 100)}
    return {name: rng.uniform(*limits, size) for name, limits in ranges.items()}


def write_tables(folder, n_events):
    """Formatting numbers is slow, so the events shuffle one event's cells."""
    import numpy as np

    columns = sources(0, SAMPLES) | {"prior": np.linspace(1, 2, SAMPLES)}
    cells = np.array([list(map(repr, values.tolist())) for values in columns.values()], object)
    for event in range(n_events):
        rows = np.random.default_rng(event).permuted(cells, axis=1).T.tolist()
        (folder / f"{event}.csv").write_text("\n".join(map(",".join, [columns, *rows])))


def write_results(folder, n_events):
    import h5py

    for event in range(n_events):
        with h5py.File(folder / f"{event}.hdf5", "w") as file:
            file["priors"] = json.dumps(PRIORS)
            for name, values in sources(event, SAMPLES, "mass_1_source").items():
                file[f"posterior/{name}"] = values


def write_found(folder, size):
    from tests.population.event_builders import write_injections

    found = sources(0, size) | {"prior": 1.0, "total_generated": 10 * size, "analysis_time": 1}
    write_injections(folder / "injections.hdf", found)


def run(task, folder):
    import bilby_memory_hier as package

    if task == "injections":
        package.load_injections(folder)
    elif task == "join":
        import numpy as np

        events = [sources(seed, SAMPLES) for seed in range(len(list(Path(folder).iterdir())))]
        dataset = {name: np.array([e.pop(name) for e in events]) for name in list(events[0])[:7]}
        del events
        package.GaussianMemory(folder)(dataset, mu_memory=1.0, sigma_memory=1.0)
    else:
        package.load_posteriors(folder, population=task == "joint")


def measure(task, folder):
    command = [sys.executable, __file__, task, str(folder)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def peak_megabytes():
    """Linux passes ru_maxrss from parent to child, so its own counter is read where it exists."""
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main():
    groups = [
        (write_tables, 0, {"memory": "Tables, memory only", "joint": "Tables, for the joint fit"}),
        (
            write_results,
            0,
            {
                "memory": "bilby results, memory only",
                "joint": "bilby results, with sampling priors",
                "join": "`GaussianMemory`'s join",
            },
        ),
        (write_found, 1, {"injections": "`load_injections`"}),
    ]
    heads = [f"{events:,} events, {found:,} injections" for events, found in SIZES]
    print(f"| CPU time, peak memory ({SAMPLES:,} samples an event) | {' | '.join(heads)} |")
    print("| --- | --- | --- | --- |")
    for write, which, tasks in groups:
        cells = {task: [] for task in tasks}
        for size in SIZES:
            with tempfile.TemporaryDirectory() as folder:
                write(Path(folder), size[which])
                for task in tasks:
                    cells[task].append(measure(task, folder))
        for task, title in tasks.items():
            print(f"| {title} | {' | '.join(cells[task])} |", flush=True)


if __name__ == "__main__":
    one_core()
    if len(sys.argv) > 1:
        run(*sys.argv[1:])
        print(f"{time.process_time():.1f} s, {peak_megabytes():.0f} MB")
    else:
        main()
