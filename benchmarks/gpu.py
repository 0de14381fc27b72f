"""The joint likelihood and short whole fits on a GPU, checked against the CPU.

python benchmarks/gpu.py [jax-gpu] [cupy]

The likelihood is also timed beside stock gwpopulation, by the clock. Each job has a process and a
time limit of its own, so one failure hides no other result, and the whole ends within three
minutes. The backends "jax" and "numpy" try the script out without a GPU.
"""

import argparse
import fcntl
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from joint_stock import stock_likelihood

TOLERANCE = 1e-9
# Means of two fits may differ by this many of their joint Monte Carlo errors.
ERRORS = 4
FREE = ("lam_0", "lam_1", "mu_memory")
SHORT = {
    "numpyro": {"chains": 2, "warmup": 80, "draws": 250},
    "dynesty": {"live_points": 60},
}


def milliseconds(function):
    times = []
    for _ in range(20):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def calls(likelihood, backend, point):
    """Functions that wait for the device, and return the numbers they computed."""
    function = likelihood.log_likelihood_ratio
    if not backend.startswith("jax"):
        return {"value": lambda: [float(function(point))]}
    import jax

    compiled = {"value": jax.jit(function), "gradient": jax.jit(jax.value_and_grad(function))}
    return {
        name: lambda f=f: jax.tree.leaves(jax.device_get(f(point))) for name, f in compiled.items()
    }


def likelihood_job(backend, size, lock):
    """Yield each call's error against the CPU's kernel, and then each side's time."""
    import gwpopulation

    from bilby_memory_hier import joint_likelihood
    from bilby_memory_hier.population.simulate import TRUTH, simulate_catalog, simulate_injections

    def timed(function):
        function()
        with open(lock, "w") as file:
            # Jobs compile side by side, and take turns on the device.
            fcntl.flock(file, fcntl.LOCK_EX)
            return round(milliseconds(function), 3)

    inputs = simulate_catalog(*size[:2]), simulate_injections(size[2])
    point = TRUTH | {"sigma_memory": 1.0}
    gwpopulation.set_backend(backend.removesuffix("-gpu"))
    # The stock likelihood has no penalties, and so no watch on them to slow it.
    off = {"event_threshold": 0, "selection_threshold": 0}
    cpu, ours = (
        calls(joint_likelihood(*inputs, backend=each, **off), backend, point)
        for each in ("numpy", backend)
    )
    times = {}
    for name in ours:
        pairs = zip(ours[name](), cpu[name](), strict=True)
        error = float(max(abs(found - known) / max(1, abs(known)) for found, known in pairs))
        times[name] = timed(ours[name])
        yield {"call": name, "error": error, "ours_ms": times[name], "passed": error < TOLERANCE}
    for name, function in calls(stock_likelihood(*inputs), backend, point).items():
        stock = timed(function)
        yield {"call": name, "stock_ms": stock, "ratio": round(stock / times[name], 1)}


def fit_job(backend, sampler, own_models):
    """A short fit of three hyperparameters, on enough samples that NUTS's guide is thinned."""
    import gwpopulation

    from bilby_memory_hier import fit_joint
    from bilby_memory_hier.population.models import paper_models
    from bilby_memory_hier.population.simulate import TRUTH, simulate_catalog, simulate_injections

    if own_models and backend == "cupy":
        gwpopulation.set_backend("cupy")
    inputs = simulate_catalog(12, 1000, memory_snr=1.5), simulate_injections(22_000)
    start = time.perf_counter()
    fit = fit_joint(
        *inputs,
        models=paper_models() if own_models else None,
        fixed={name: TRUTH[name] for name in TRUTH if name not in FREE},
        backend=backend,
        sampler=sampler,
        progress=False,
        **SHORT[sampler],
    )
    draws = fit.samples[list(FREE)]
    # Nested sampling's draws are worth fewer than their count.
    effective = min(fit.diagnostics["min_effective_samples"], len(draws))
    yield {
        "seconds": round(time.perf_counter() - start, 1),
        "means": draws.mean().round(4).tolist(),
        "errors": (draws.std() / math.sqrt(effective)).round(4).tolist(),
        "log_evidence": fit.log_bayes_factor,
    }
    yield {"curves": sorted(fit.distributions()), "events": len(fit.population_weights())}


def side_by_side(jobs, seconds, folder):
    """Run each job in a process, print what it yields, and return that with whether all ended."""
    environment = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "OMP_NUM_THREADS": "1"}
    running, deadline = {}, time.monotonic() + seconds
    for index, (name, job) in enumerate(jobs.items()):
        own = {"JAX_PLATFORMS": "cpu"} if name.startswith("CPU") else {}
        output, log = (folder / f"{job[0]}-{index}.{kind}" for kind in ("json", "log"))
        output.touch()
        with open(log, "w") as file:
            command = [sys.executable, __file__, "--job", json.dumps([str(output), *job])]
            process = subprocess.Popen(
                command, stdout=file, stderr=file, env=os.environ | environment | own
            )
        running[name] = process, output, log
    results, ended = {}, True
    for name, (process, output, log) in running.items():
        try:
            failure = process.wait(max(0, deadline - time.monotonic())) and "failed"
        except subprocess.TimeoutExpired:
            process.kill()
            failure = f"took over {seconds:.0f} s"
        results[name] = list(map(json.loads, output.read_text().splitlines()))
        for row in results[name]:
            print(f"{name}: {row}", flush=True)
        if failure:
            print(f"{name} {failure}:\n{log.read_text()[-1100:]}", flush=True)
            ended = False
    return results, ended


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("backends", nargs="*", default=["jax-gpu", "cupy"])
    parser.add_argument("--size", type=int, nargs=3, default=(152, 4000, 600_000))
    parser.add_argument("--seconds", type=float, default=175, help="the limit for all jobs")
    parser.add_argument("--job", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.job:
        output, kind, *arguments = args.job
        for row in {"likelihood": likelihood_job, "fit": fit_job}[kind](*arguments):
            with open(output, "a") as file:
                print(json.dumps(row), file=file)
        return 0
    deadline, fits = time.monotonic() + args.seconds, {}
    for backend in args.backends:
        sampler = "numpyro" if backend.startswith("jax") else "dynesty"
        fits[f"CPU, {sampler}"] = "fit", "numpy", sampler, False
        fits[f"{backend}, {sampler}"] = "fit", backend, sampler, False
        fits[f"{backend}, {sampler}, as gwpopulation models"] = "fit", backend, sampler, True
    if "jax-gpu" in args.backends:
        fits["numpy beside a GPU, numpyro"] = "fit", "numpy", "numpyro", False
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lock = str(folder / "lock")
        jobs = {backend: ("likelihood", backend, args.size, lock) for backend in args.backends}
        rows, passed = side_by_side(jobs, 0.45 * args.seconds, folder)
        passed &= all(row.get("passed", True) for each in rows.values() for row in each)
        rows, ended = side_by_side(fits, deadline - time.monotonic(), folder)
    for name, job in fits.items():
        if rows[name] and (cpu := rows[f"CPU, {job[2]}"]) and not name.startswith("CPU"):
            columns = (each[0][key] for each in (rows[name], cpu) for key in ("means", "errors"))
            shift = max(abs(a - b) / math.hypot(x, y) for a, x, b, y in zip(*columns, strict=True))
            print(f"{name}: the means are within {shift:.1f} errors of the CPU's")
            passed &= shift < ERRORS
    print("Passed" if passed and ended else "FAILED")
    return 0 if passed and ended else 1


if __name__ == "__main__":
    sys.exit(main())
