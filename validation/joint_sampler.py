"""The joint fit's quantiles against a long run of plain NUTS on the exact likelihood.

python -m validation.joint_sampler [--quick]

The reference is NumPyro's own NUTS, with its own priors and warm-up, and shares only the likelihood
with the fit. The catalog is small so that it ends. To make up for that, the fit's guide is cut to
a small share of the samples, as at the paper's size, and the threshold is raised until the penalty
acts. dynesty is then compared with the same reference. --quick frees only three hyperparameters,
and leaves dynesty out. The exit status is 1 if a sampler disagrees.
"""

import json
import sys
from unittest.mock import patch

import jax
import numpy as np
import numpyro
import pandas as pd
from arviz_stats.base import array_stats
from numpyro.distributions import Dirichlet, Uniform
from numpyro.infer import MCMC, NUTS

from bilby_memory_hier import fit_joint
from bilby_memory_hier.core.joint.model import JointModel
from bilby_memory_hier.population.joint.inputs import joint_problem
from bilby_memory_hier.population.priors import QUANTILE_NAMES, uniform_priors
from bilby_memory_hier.population.simulate import TRUTH, simulate_catalog, simulate_injections

QUANTILES = (0.05, 0.16, 0.5, 0.84, 0.95)


def plain_nuts(log_likelihood, warmup, draws, fixed=None, **options):
    """One chain under Table 1."""
    ranges = {
        name: (prior.minimum, prior.maximum)
        for name, prior in uniform_priors().items()
        if name not in (*QUANTILE_NAMES, *(fixed or ()))
    }

    def model():
        p = {name: numpyro.sample(name, Uniform(*limits)) for name, limits in ranges.items()}
        p["lam_0"], p["lam_1"], _ = numpyro.sample("shares", Dirichlet(np.ones(3)))
        numpyro.factor("likelihood", log_likelihood(p | (fixed or {})))

    run = MCMC(NUTS(model, **options), num_warmup=warmup, num_samples=draws, progress_bar=False)
    run.run(jax.random.key(0))
    found = jax.device_get(run.get_samples())
    found["lam_0"], found["lam_1"], _ = found.pop("shares").T
    return pd.DataFrame(found)


def quantile_and_error(values, chains, level):
    values = values.to_numpy().reshape(chains, -1)
    return np.quantile(values, level), array_stats.mcse(values, method="quantile", prob=level)


def nested(inputs, threshold, reference):
    """How dynesty's medians and 68% widths differ from the reference's, at worst."""
    options = {"event_threshold": threshold, "memory": True, "progress": False}
    fit = fit_joint(*inputs, sampler="dynesty", live_points=150, **options)
    ours, theirs = (
        x[reference.columns].quantile([0.16, 0.5, 0.84]) for x in (fit.samples, reference)
    )
    widths = [x.loc[0.84] - x.loc[0.16] for x in (ours, theirs)]
    return {
        "largest_shift_in_half_widths": (2 * (ours - theirs).loc[0.5] / widths[1]).abs().max(),
        "width_ratios": (widths[0] / widths[1]).agg(["min", "max"]).tolist(),
        "draws": len(fit.samples),
        "problems": fit.problems,
    }


def run(quick: bool) -> dict:
    events, samples, injections = (8, 500, 4000) if quick else (24, 640, 10_000)
    threshold = samples / 3 if quick else 100
    inputs = simulate_catalog(events, samples, seed=11), simulate_injections(injections, seed=11)
    fixed = {k: v for k, v in TRUTH.items() if quick and k not in ("lam_0", "lam_1", "sigma_chi")}
    lengths = {"chains": 2, "warmup": 80, "draws": 400} if quick else {"draws": 2000}
    with patch("bilby_memory_hier.population.joint.nuts._LEAST_SAMPLES", 600 if quick else 1200):
        fit = fit_joint(
            *inputs, fixed=fixed, event_threshold=threshold, memory=True, progress=False, **lengths
        )
    exact = JointModel(joint_problem(*inputs, threshold)).log_likelihood
    lengths = (150, 800) if quick else (1000, 12_000)
    reference = plain_nuts(exact, *lengths, fixed, dense_mass=True, max_tree_depth=6)
    shifts, widths = {}, {}
    for name in reference:
        half_width = np.diff(reference[name].quantile([0.16, 0.84]))[0] / 2
        for level in QUANTILES:
            a, a_error = quantile_and_error(fit.samples[name], fit.diagnostics["chains"], level)
            b, b_error = quantile_and_error(reference[name], 1, level)
            shifts[f"{name} {level}"] = float((a - b) / np.hypot(a_error, b_error))
            widths[f"{name} {level}"] = float(abs(a - b) / half_width)
    worst = max(shifts, key=lambda key: abs(shifts[key]))
    found = {
        "events": events,
        "samples": samples,
        "injections": injections,
        "quantiles_compared": len(shifts),
        "rms_shift_in_errors": float(np.sqrt(np.mean(np.square(list(shifts.values()))))),
        "largest_shift_in_errors": abs(shifts[worst]),
        "largest_shift_at": worst,
        "median_shift_in_half_widths": float(np.median(list(widths.values()))),
        "effective_draws": fit.diagnostics["min_effective_samples"],
        "reference_effective_draws": float(array_stats.ess(reference.to_numpy().T[:, None]).min()),
        "accepted_share": fit.diagnostics["accepted_share"],
        "penalised_share": fit.diagnostics["penalised_share"],
        "problems": fit.problems,
    }
    return found if quick else found | {"dynesty": nested(inputs, threshold, reference)}


def disagreements(found: dict) -> list[str]:
    """The samplers that fail, or differ from the reference by more than their noise allows."""
    agrees = {
        "NUTS": found["rms_shift_in_errors"] < 1.6
        and found["largest_shift_in_errors"] < 4
        and not found["problems"]
    }
    if dynesty := found.get("dynesty"):
        agrees["dynesty"] = (
            dynesty["largest_shift_in_half_widths"] < 0.5
            and all(0.65 < ratio < 1.5 for ratio in dynesty["width_ratios"])
            and not dynesty["problems"]
        )
    return [name for name in agrees if not agrees[name]]


if __name__ == "__main__":
    figures = run(quick="--quick" in sys.argv[1:])
    print(json.dumps(figures, indent=2))
    if failed := disagreements(figures):
        sys.exit(f"Does not agree with the reference: {', '.join(failed)}")
