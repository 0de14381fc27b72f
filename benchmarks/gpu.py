"""The joint likelihood on a GPU: checked against NumPy, and timed beside stock gwpopulation.

python benchmarks/gpu.py [jax-gpu] [cupy]

Times are by the clock. The backends "jax" and "numpy" try the script out without a GPU.
"""

import argparse
import statistics
import sys
import time

import gwpopulation
from joint_stock import stock_likelihood

from bilby_memory_hier import InputError, joint_likelihood
from bilby_memory_hier.core.joint.backends import array_library
from bilby_memory_hier.population.simulate import TRUTH, simulate_catalog, simulate_injections

POINT = TRUTH | {"sigma_memory": 1.0}
TOLERANCE = 1e-9


def milliseconds(function):
    times = []
    for _ in range(21):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[1:])


def calls(likelihood, backend):
    """Functions that wait for the device, and return the numbers they computed."""
    function = likelihood.log_likelihood_ratio
    if not backend.startswith("jax"):
        return {"value": lambda: [float(function(POINT))]}
    import jax

    compiled = {"value": jax.jit(function), "gradient": jax.jit(jax.value_and_grad(function))}
    return {
        name: lambda f=f: jax.tree.leaves(jax.device_get(f(POINT))) for name, f in compiled.items()
    }


def compare(backend, inputs):
    """Print a row for each kind of call. True if the device agrees with the CPU kernel."""
    array_library(backend)
    gwpopulation.set_backend(backend.removesuffix("-gpu"))
    cpu, ours = (calls(joint_likelihood(*inputs, backend=b), backend) for b in ("numpy", backend))
    stock, errors = calls(stock_likelihood(*inputs), backend), []
    for name in ours:
        pairs = zip(ours[name](), cpu[name](), strict=True)
        errors.append(max(abs(found - known) / max(1, abs(known)) for found, known in pairs))
        own, other = milliseconds(ours[name]), milliseconds(stock[name])
        cells = f"{errors[-1]:.0e} | {own:.2f} | {other:.2f} | {other / own:.1f}"
        print(f"| {backend} | {name} | {cells} |", flush=True)
    return all(error < TOLERANCE for error in errors)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("backends", nargs="*", default=["jax-gpu", "cupy"])
    parser.add_argument("--size", type=int, nargs=3, default=(152, 4000, 600_000))
    args = parser.parse_args()
    inputs = simulate_catalog(*args.size[:2]), simulate_injections(args.size[2])
    print("| Backend | Call | Error | Ours, ms | Stock, ms | Ratio |\n" + "| --- " * 6 + "|")
    passed = []
    for backend in args.backends:
        try:
            passed.append(compare(backend, inputs))
        except InputError as error:
            print(f"error: {error}", file=sys.stderr)
            passed.append(False)
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
