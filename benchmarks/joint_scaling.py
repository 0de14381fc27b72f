"""Time and peak memory of the joint likelihood as its input grows, each size in a new process.

python benchmarks/joint_scaling.py
"""

import resource
import subprocess
import sys
import time

from timing import cpu_seconds, one_core

SIZES = [(15, 1000, 20_000), (152, 4000, 600_000), (152, 4000, 6_000_000), (2500, 4000, 6_000_000)]


def measure(events, samples, injections):
    one_core()
    import jax

    from bilby_memory_hier import joint_likelihood
    from bilby_memory_hier.population.simulate import TRUTH, simulate_catalog, simulate_injections

    inputs = simulate_catalog(events, samples), simulate_injections(injections)
    start = time.process_time()
    function = joint_likelihood(*inputs).log_likelihood_ratio
    build = time.process_time() - start
    value = cpu_seconds(lambda: function(TRUTH), 5)
    compiled = jax.jit(jax.value_and_grad(function))
    gradient = cpu_seconds(lambda: jax.block_until_ready(compiled(TRUTH)), 5)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    cells = f"{build:.2f} | {1e3 * value:.1f} | {1e3 * gradient:.1f} | {peak:.2f}"
    print(f"| {events:,} x {samples:,} | {injections:,} | {cells} |")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(*map(int, sys.argv[1:]))
    else:
        print("| Samples | Injections | Build, s | Value, ms | With gradient, ms | Peak, GB |")
        print("| --- " * 6 + "|", flush=True)
        for size in SIZES:
            subprocess.run([sys.executable, __file__, *map(str, size)], check=True)
