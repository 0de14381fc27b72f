"""The joint likelihood beside a direct JAX transcription and stock gwpopulation, on one core.

python benchmarks/joint.py
"""

from timing import cpu_seconds, one_core


def main():
    one_core()
    import gwpopulation
    import jax
    from joint_stock import stock_likelihood

    from bilby_memory_hier import joint_likelihood
    from bilby_memory_hier.population.simulate import TRUTH, simulate_catalog, simulate_injections
    from tests.population.joint import transcription

    gwpopulation.set_backend("jax")
    inputs = simulate_catalog(152, 4000, seed=101), simulate_injections(600_000, seed=101)
    point = {name: 1.03 * value + 0.01 for name, value in TRUTH.items()}
    ours = joint_likelihood(*inputs)
    statistics = ours.generate_extra_statistics(dict(point))
    rows = {
        "bilby_memory_hier": (ours.log_likelihood_ratio, (), 0),
        "direct transcription": (
            transcription.log_likelihood,
            (transcription.prepare(*inputs),),
            0,
        ),
        "stock gwpopulation": (stock_likelihood(*inputs).log_likelihood_ratio, (), 1),
    }
    print("152 simulated events of 4,000 samples, 600,000 injections; float64; CPU ms on one core")
    print("| | log likelihood | value | ratio | with gradient | ratio |\n" + "| --- " * 6 + "|")
    first = None
    for name, (function, data, lacks_penalty) in rows.items():
        compiled = jax.jit(function), jax.jit(jax.value_and_grad(function))
        value = float(compiled[0](point, *data)) + lacks_penalty * statistics["penalty"]
        times = [
            1e3 * cpu_seconds(lambda f=f, data=data: jax.block_until_ready(f(point, *data)), 15)
            for f in compiled
        ]
        first = first or times
        cells = (f"{time:.1f} | {time / own:.1f}" for time, own in zip(times, first, strict=True))
        print(f"| {name} | {value:.8f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
