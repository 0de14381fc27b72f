"""The default joint fit at the paper's size, in gradients of the direct JAX transcription.

python benchmarks/joint_fit.py [SEED ...] [--without-memory | --command]

Each seed is a simulated catalog of 152 events of 4,000 samples, with 600,000 injections, and takes
about two CPU minutes. The default ones pass the variance check. With --command, the time is that of
bilby_memory_fit from the files to the report. Otherwise it is that of fit_joint.
"""

import argparse
import json
import resource
import statistics
import tempfile
import time
from pathlib import Path

from timing import cpu_seconds, one_core

SEEDS = 201, 202, 203


def by_command(events, injections, folder):
    from bilby_memory_hier.cli import fit
    from tests.population.event_builders import write_injections

    (folder / "events").mkdir()
    for event in events:
        event.to_csv(folder / "events" / f"{event.attrs['name']}.csv", index=False)
    write_injections(folder / "found.hdf", injections)

    def run():
        paths = folder / "events", "--injections", folder / "found.hdf", "--outdir", folder / "fit"
        fit.main(list(map(str, paths)))
        return json.loads((folder / "fit" / "summary.json").read_text())["joint"]

    return run


def measure(seed, args, folder):
    """Print a row, and return the cost in gradients."""
    import jax

    from bilby_memory_hier import fit_joint
    from bilby_memory_hier.population.simulate import TRUTH, simulate_catalog, simulate_injections
    from tests.population.joint import transcription

    events = simulate_catalog(152, 4000, memory_snr=0.03, seed=seed)
    injections = simulate_injections(600_000, seed=seed)
    data = transcription.prepare(events, injections)
    gradient = jax.jit(jax.value_and_grad(transcription.log_likelihood))

    def gradient_seconds():
        return cpu_seconds(lambda: jax.block_until_ready(gradient(TRUTH, data)), 7)

    def run():
        return vars(fit_joint(events, injections, memory=not args.without_memory, progress=False))

    run = by_command(events, injections, folder) if args.command else run
    before, start = gradient_seconds(), time.process_time()
    fit = run()
    seconds = time.process_time() - start
    unit, found = (before + gradient_seconds()) / 2, fit["diagnostics"]
    print(
        f"| {seed} | {seconds:.0f} | {1e3 * unit:.0f} | {seconds / unit:.0f} | {found['draws']} | "
        f"{found['max_r_hat']:.3f} | {found['min_effective_samples']:.0f} | "
        f"{found['accepted_share']:.2f} | {found['variance']:.2f} | {len(fit['problems'])} |",
        flush=True,
    )
    return seconds / unit


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("seeds", type=int, nargs="*", default=SEEDS)
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--without-memory", action="store_true")
    kind.add_argument("--command", action="store_true")
    args = parser.parse_args()
    one_core()
    print(
        "| Seed | CPU s | A gradient, ms | Gradients | Draws a chain | R-hat | Effective draws |",
        end="",
    )
    print(" Accepted | Variance | Problems |\n" + "| --- " * 10 + "|")
    costs = []
    for seed in args.seeds:
        with tempfile.TemporaryDirectory() as folder:
            costs.append(measure(seed, args, Path(folder)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"Median {statistics.median(costs):.0f}, worst {max(costs):.0f}; {peak:.1f} GB in all")


if __name__ == "__main__":
    main()
