"""With uninformative memory columns, the joint fit gives the posterior of a fit without memory.

python -m validation.selection [--quick]

Two comparisons on one simulated catalog with selection:

1. The likelihood, at the joint fit's draws, against gwpopulation's own with no memory term. A
   difference that is constant means that the two astrophysical posteriors are the same function.
2. The joint fit's draws, against an independent run on the catalog with the memory turned off.

The first is repeated with the catalog's real memory columns, where it must fail.
"""

import json
import sys

import numpy as np
from arviz_stats.base import array_stats
from bilby.hyper.model import Model
from gwpopulation.hyperpe import HyperparameterLikelihood
from gwpopulation.vt import ResamplingVT

from bilby_memory_hier import fit_joint, joint_likelihood
from bilby_memory_hier.core.amplitude import LOG_WEIGHT, MEAN, STD
from bilby_memory_hier.core.columns import SOURCE_COLUMNS
from bilby_memory_hier.core.joint.normalisation import MEMORY_NAMES
from bilby_memory_hier.population.models import paper_models
from bilby_memory_hier.population.simulate import TRUTH, simulate_catalog, simulate_injections

QUANTILES = (0.16, 0.5, 0.84)
QUICK_FREE = ("lam_0", "lam_1", "beta", "sigma_chi", "lamb", *MEMORY_NAMES)


def uninformative(posteriors, rng):
    """Each sample's memory SNR is 1e-9, and its mean is noise of that width."""
    return [
        frame.drop(columns=LOG_WEIGHT).assign(**{STD: 1e9, MEAN: rng.normal(0, 1e9, len(frame))})
        for frame in posteriors
    ]


def likelihood_spread(posteriors, injections, draws):
    """The range over draws of our log likelihood, less its penalties, minus gwpopulation's."""
    ours = joint_likelihood(posteriors, injections, event_threshold=0, selection_threshold=0)
    stock = HyperparameterLikelihood(
        [frame.filter([*SOURCE_COLUMNS, "prior"]) for frame in posteriors],
        Model(paper_models()),
        selection_function=ResamplingVT(paper_models(), injections, enforce_convergence=False),
    )
    return float(
        np.ptp([ours.log_likelihood_ratio(p) - stock.log_likelihood_ratio(p) for p in draws])
    )


def quantile_and_error(fit, name, level):
    chains = fit.samples[name].to_numpy().reshape(fit.diagnostics["chains"], -1)
    return np.quantile(chains, level), array_stats.mcse(chains, method="quantile", prob=level)


def run(quick: bool) -> dict:
    events, samples, found = (10, 256, 2500) if quick else (24, 640, 10_000)
    fixed = {name: TRUTH[name] for name in TRUTH if quick and name not in QUICK_FREE}
    lengths = {"chains": 2, "warmup": 60, "draws": 300} if quick else {}
    options = {"progress": False, "fixed": fixed, **lengths}
    catalog, injections = simulate_catalog(events, samples, seed=7), simulate_injections(found)
    blank = uninformative(catalog, np.random.default_rng(7))
    joint = fit_joint(blank, injections, seed=1, memory=True, **options)
    without = fit_joint(catalog, injections, seed=2, memory=False, **options)
    shifts = []
    for name in joint.samples.columns.drop([*MEMORY_NAMES, *fixed]):
        for level in QUANTILES:
            (a, a_error), (b, b_error) = (
                quantile_and_error(f, name, level) for f in (joint, without)
            )
            shifts.append((a - b) / np.hypot(a_error, b_error))
    draws = joint.samples.sample(30 if quick else 200, random_state=0).to_dict("records")
    return {
        "events": events,
        "samples": samples,
        "injections": found,
        "likelihood_spread": likelihood_spread(blank, injections, draws),
        "likelihood_spread_with_memory": likelihood_spread(catalog, injections, draws),
        "quantiles_compared": len(shifts),
        "rms_shift_in_errors": float(np.sqrt(np.mean(np.square(shifts)))),
        "largest_shift_in_errors": float(np.abs(shifts).max()),
        "mu_memory_quantiles": joint.samples["mu_memory"].quantile(QUANTILES).tolist(),
        "sigma_memory_quantiles": joint.samples["sigma_memory"].quantile(QUANTILES).tolist(),
        "mu_memory_effective_draws": joint.diagnostics["effective_samples"]["mu_memory"],
        "problems": joint.problems + without.problems,
    }


if __name__ == "__main__":
    print(json.dumps(run(quick="--quick" in sys.argv[1:]), indent=2))
