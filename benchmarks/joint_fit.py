"""Effective draws a CPU second: the joint fit beside NumPyro's default NUTS on the transcription.

python benchmarks/joint_fit.py [--long] [--sampled EVENTS SAMPLES INJECTIONS]

The baseline would take days at full size, so the rate is the product of two measurements.

1. Effective draws a gradient, warm-up included, from whole runs of both samplers on a smaller
   catalog. The baseline's run calls the package's kernel, which is the same function.
2. The CPU time of each side's gradient at 152 events of 4,000 samples and 600,000 injections.

Effective draws are the least bulk size over the hyperparameters. Each chain takes 300 warm-up steps
and 400 draws. With --long, ours run until they converge, and the baseline takes 1,000 of each.
"""

import argparse
import time

from timing import cpu_seconds, one_core

FULL = 152, 4000, 600_000


def simulated(events, samples, injections):
    from bilby_memory_hier.population.simulate import simulate_catalog, simulate_injections

    return simulate_catalog(events, samples, seed=102), simulate_injections(injections, seed=102)


def default_nuts(log_likelihood, warmup, draws):
    """One chain under Table 1."""
    import jax
    import numpy as np
    import numpyro
    from arviz_stats.base import array_stats
    from numpyro.distributions import Dirichlet, Uniform
    from numpyro.infer import MCMC, NUTS

    from bilby_memory_hier.population.priors import QUANTILE_NAMES, uniform_priors

    def model():
        ranges = {
            k: (p.minimum, p.maximum)
            for k, p in uniform_priors().items()
            if k not in QUANTILE_NAMES
        }
        p = {name: numpyro.sample(name, Uniform(*limits)) for name, limits in ranges.items()}
        p["lam_0"], p["lam_1"], _ = numpyro.sample("shares", Dirichlet(np.ones(3)))
        numpyro.factor("likelihood", log_likelihood(p))

    run = MCMC(NUTS(model), num_warmup=warmup, num_samples=draws, progress_bar=False)
    run.run(jax.random.key(0))
    found = run.get_samples()
    columns = np.array([*found.pop("shares").T[:2], *found.values()])
    return array_stats.ess(columns[:, None]).min()


def counted(run):
    """What a run returns, how many gradients it took, and its CPU time."""
    from unittest.mock import patch

    from bilby_memory_hier.core.joint.engines import CompiledEngine

    calls, original = [0], CompiledEngine.value_and_gradient

    def counting(self, flat):
        calls[0] += 1
        return original(self, flat)

    start = time.process_time()
    with patch.object(CompiledEngine, "value_and_gradient", counting):
        return run(), calls[0], time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sampled", type=int, nargs=3, default=(20, 512, 6000))
    parser.add_argument("--long", action="store_true")
    args = parser.parse_args()
    size, lengths = args.sampled, (1000, 1000) if args.long else (300, 400)
    options = {"progress": False, "draws": None if args.long else lengths[1]}
    one_core()
    import jax

    from bilby_memory_hier import fit_joint, joint_likelihood
    from bilby_memory_hier.population.simulate import TRUTH
    from tests.population.joint import transcription

    def gradient_seconds(function, *data):
        compiled = jax.jit(jax.value_and_grad(function))
        return cpu_seconds(lambda: jax.block_until_ready(compiled(TRUTH, *data)), 15)

    full, small = simulated(*FULL), simulated(*size)
    rows = {
        "bilby_memory_hier": (
            lambda: fit_joint(*small, **options).diagnostics["min_effective_samples"],
            gradient_seconds(joint_likelihood(*full).log_likelihood_ratio),
        ),
        "default NUTS, direct transcription": (
            lambda: default_nuts(joint_likelihood(*small).log_likelihood_ratio, *lengths),
            gradient_seconds(transcription.log_likelihood, transcription.prepare(*full)),
        ),
    }
    print("Sampled: {} simulated events of {} samples, {} injections".format(*size))
    print("| | effective draws | gradients | CPU s | full-size gradient, ms | draws an hour |")
    print("| --- " * 6 + "|")
    rates = []
    for name, (run, seconds) in rows.items():
        effective, gradients, spent = counted(run)
        rates.append(3600 * effective / (gradients * seconds))
        cells = f"{effective:.0f} | {gradients} | {spent:.0f} | {1e3 * seconds:.1f}"
        print(f"| {name} | {cells} | {rates[-1]:.1f} |", flush=True)
    print(f"Ratio: {rates[0] / rates[1]:.0f}")


if __name__ == "__main__":
    main()
