"""A whole stock gwpopulation fit beside ours, on a catalog small enough for it to end.

python benchmarks/joint_stock.py [EVENTS SAMPLES INJECTIONS]

The stock fit is gwpopulation's likelihood on JAX under NumPyro's default NUTS: one chain, with 500
warm-up steps and 500 draws. Ours is fit_joint with its defaults. Neither has the penalties, which
gwpopulation lacks. Effective draws are the least bulk size over the hyperparameters. Only six are
free, since without the penalties the narrow peaks make both fits crawl on a small catalog.
"""

import sys
import time

from timing import one_core

SIZE = 40, 1000, 40_000
FREE = "lam_0", "lam_1", "beta", "lamb", "mu_memory", "sigma_memory"


def stock_likelihood(posteriors, injections):
    """The paper's model under gwpopulation's own likelihood, on the backend that is set.

    Events of equal length let it use its faster, rectangular layout.
    """
    from bilby.hyper.model import Model
    from gwpopulation.hyperpe import HyperparameterLikelihood
    from gwpopulation.vt import ResamplingVT

    from bilby_memory_hier import GaussianMemory
    from bilby_memory_hier.population.models import paper_models

    selection = ResamplingVT(
        Model(paper_models(), cache=False), injections, enforce_convergence=False
    )
    return HyperparameterLikelihood(
        posteriors,
        Model([*paper_models(), GaussianMemory()], cache=False),
        selection_function=selection,
        require_equal_samples=True,
    )


def main():
    one_core()
    import gwpopulation
    from arviz_stats.base import array_stats

    from bilby_memory_hier import fit_joint
    from bilby_memory_hier.population.simulate import TRUTH, simulate_catalog, simulate_injections
    from validation.joint_sampler import plain_nuts

    events, samples, found = map(int, sys.argv[1:] or SIZE)
    inputs = simulate_catalog(events, samples, seed=102), simulate_injections(found, seed=102)
    fixed = {name: TRUTH[name] for name in TRUTH if name not in FREE}

    def ours():
        off = {"event_threshold": 0, "selection_threshold": 0}
        fit = fit_joint(*inputs, fixed=fixed, progress=False, **off)
        return fit.diagnostics["min_effective_samples"], fit.samples

    def stock():
        gwpopulation.set_backend("jax")
        draws = plain_nuts(stock_likelihood(*inputs).log_likelihood_ratio, 500, 500, fixed)
        return array_stats.ess(draws.to_numpy().T[:, None]).min(), draws

    print(f"{events} simulated events of {samples} samples, {found} injections")
    print("| | CPU s | Effective draws | Of them an hour | mu_memory |\n" + "| --- " * 5 + "|")
    rows = []
    for name, run in (("bilby_memory_hier", ours), ("stock gwpopulation", stock)):
        start = time.process_time()
        effective, draws = run()
        seconds, mu = time.process_time() - start, draws["mu_memory"]
        rows.append((seconds, 3600 * effective / seconds))
        cells = f"{seconds:.0f} | {effective:.0f} | {rows[-1][1]:.0f}"
        print(f"| {name} | {cells} | {mu.mean():.2f} ± {mu.std():.2f} |", flush=True)
    print(f"Ratios: {rows[1][0] / rows[0][0]:.1f} in time, {rows[0][1] / rows[1][1]:.0f} in rate")


if __name__ == "__main__":
    main()
