"""A population that the package has never seen, from its definition to its report."""

import json

import bilby
import gwpopulation
import numpy as np
import pandas as pd
import pytest
from bilby.core.prior import Constraint, LogUniform, PriorDict, Uniform
from scipy import stats
from scipy.special import logsumexp

from bilby_memory_hier import GaussianMemory, InputError, MemoryBounds, fit_joint
from bilby_memory_hier.core.amplitude import MEAN, STD
from bilby_memory_hier.population.catalog import Catalog
from bilby_memory_hier.population.models import paper_models
from bilby_memory_hier.population.priors import paper_priors
from bilby_memory_hier.report.figures import plot_population
from bilby_memory_hier.report.outputs import write_fit

BOUNDS = MemoryBounds(mu=(-2, 4), sigma=(0, 0.01))
PRIORS = {"rate": LogUniform(0.3, 30)}
OPTIONS = {"priors": PRIORS, "progress": False}


def falling_kicks(dataset, rate):
    """An exponential distribution of kicks on [0, 1]."""
    xp = gwpopulation.hyperpe.xp
    return rate * xp.exp(-rate * dataset["kick"]) / -xp.expm1(-rate)


class OwnMemory(GaussianMemory):
    pass


@pytest.fixture(scope="module")
def inputs():
    """Kicks are found with probability ``kick``, and a larger kick has a louder memory."""
    rng, events = np.random.default_rng(0), []
    for kick in rng.beta(2, 4, 8):
        kicks = stats.truncnorm(-kick / 0.1, (1 - kick) / 0.1, kick, 0.1).rvs(100, rng)
        std = 0.3 / (0.2 + kicks)
        columns = {"kick": kicks, "prior": 1.0, MEAN: 1 + rng.normal() * std, STD: std}
        events.append(pd.DataFrame(columns))
    drawn = (np.arange(400) + 0.5) / 400
    return events, {"kick": drawn, "prior": 1 / drawn, "total_generated": 400}


@pytest.fixture(scope="module")
def exact(inputs):
    """The mean and deviation of log rate and of mu_memory, and the evidence, on a plain grid.

    BOUNDS keep sigma_memory too small to matter.
    """
    rate, mu = np.meshgrid(np.geomspace(0.3, 30, 150), np.linspace(*BOUNDS.mu, 150))
    norm = rate / -np.expm1(-rate)
    logs = -8 * np.log(norm * (1 - (1 + rate) * np.exp(-rate)) / rate**2)
    for event in inputs[0]:
        kick, mean, std = event[["kick", MEAN, STD]].to_numpy().T[:, :, None, None]
        terms = -rate * kick + (mean**2 - (mean - mu) ** 2) / (2 * std**2)
        logs += np.log(norm) + logsumexp(terms, axis=0, b=1 / len(event))
    weights = np.exp(logs - logs.max())
    values = np.array([np.log(rate).ravel(), mu.ravel()])
    means = np.average(values, axis=1, weights=weights.ravel())
    widths = np.sqrt(np.diag(np.cov(values, aweights=weights.ravel())))
    return means, widths, logsumexp(logs, b=1 / logs.size)


def assert_exact(samples, exact):
    values = np.array([np.log(samples["rate"]), samples["mu_memory"]])
    assert (abs(values.mean(axis=1) - exact[0]) < 0.2 * exact[1]).all()
    assert values.std(axis=1) == pytest.approx(exact[1], rel=0.15)


def test_through_nuts_to_the_report(inputs, exact, tmp_path):
    options = OPTIONS | {"models": [falling_kicks], "chains": 2, "warmup": 60, "draws": 350}
    summary = write_fit(
        Catalog(inputs[0]), tmp_path, bounds=BOUNDS, injections=inputs[1], joint_options=options
    )
    assert gwpopulation.hyperpe.xp is np
    assert summary == json.loads((tmp_path / "summary.json").read_text())
    assert summary["joint"]["problems"] == []
    result = bilby.read_in_result(tmp_path / "memory_result.json")
    assert_exact(result.posterior, exact)
    assert result.search_parameter_keys == ["rate", "mu_memory", "sigma_memory"]
    assert isinstance(result.priors["rate"], LogUniform)
    assert "<td>rate</td>" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "population.pdf").read_bytes().startswith(b"%PDF")
    (axes,) = plot_population(tmp_path).axes
    grid, drawn = axes.lines[0].get_data()
    rates = result.posterior["rate"].to_numpy()[np.linspace(0, 699, 200).astype(int)]
    curves = falling_kicks({"kick": grid[:, None]}, rates)
    assert axes.get_xlabel() == "kick"
    np.testing.assert_allclose(drawn, np.median(curves, axis=1), rtol=0.02)


def test_through_dynesty(inputs, exact):
    options = OPTIONS | {"sampler": "dynesty", "live_points": 40, "fixed": {"sigma_memory": 0}}
    fit = fit_joint(*inputs, models=falling_kicks, bounds=BOUNDS, **options)
    assert_exact(fit.samples, exact)
    error = fit.diagnostics["log_evidence_error"]
    assert fit.log_bayes_factor == pytest.approx(exact[2], abs=3 * error)


def test_the_evidence_counts_a_constraint_as_prior_and_a_zero_as_likelihood(inputs):
    """The likelihood is 1 below cut = 0.3 and zero above. The constraint keeps cut below 0.5."""

    def flat_or_empty(dataset, cut):
        return (cut < 0.3) * (1 + 1e-6 * cut * dataset["kick"])

    priors = {"cut": Uniform(0, 1), "twice": Constraint(0, 1)}
    priors = PriorDict(priors, conversion_function=lambda p: p | {"twice": 2 * p["cut"]})
    options = {"sampler": "dynesty", "live_points": 120, "memory": False, "progress": False}
    fit = fit_joint(*inputs, models=flat_or_empty, priors=priors, **options)
    level = fit.sample_log_likelihoods.mean()
    assert fit.samples["cut"].max() < 0.3 and list(fit.samples) == ["cut"]
    assert fit.log_bayes_factor - level == pytest.approx(np.log(0.6), abs=0.25)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "change, message",
    [
        ({"priors": {}}, "no prior for rate"),
        ({"priors": PRIORS | {"rat": 1.0}}, "No model takes rat"),
        ({"priors": PRIORS | {"mu_memory": Uniform(0, 1)}}, "mu_memory is set by bounds"),
        ({"priors": {"rate": Constraint(0, 1)}}, "no prior for rate"),
        ({"fixed": {"beta": 1}}, "Cannot fix beta"),
        ({"models": lambda dataset, rate: np.exp(-rate) + 0 * dataset["kick"]}, "use the dynesty"),
        ({"models": lambda dataset, rate: dataset["kick"] * 0}, "event 0: 100% of the samples"),
        ({"models": paper_models(), "priors": paper_priors()}, "mass"),
        ({"models": [falling_kicks, OwnMemory()]}, "their own factor for the memory"),
    ],
)
def test_a_model_or_a_prior_that_cannot_be_used_is_named(inputs, change, message):
    with pytest.raises(InputError, match=message):
        fit_joint(*inputs, **OPTIONS | {"models": falling_kicks} | change)
    assert gwpopulation.hyperpe.xp is np


def test_weights_that_gwpopulation_would_guess_are_required(inputs):
    (events, injections), options = inputs, OPTIONS | {"models": falling_kicks}
    with pytest.raises(InputError, match="event 0 has no column prior"):
        fit_joint([e.drop(columns="prior") for e in events], injections, **options)
    with pytest.raises(InputError, match="lack total_generated"):
        fit_joint(events, {k: injections[k] for k in ("kick", "prior")}, **options)


def test_the_report_refuses_a_fixed_memory(inputs, tmp_path):
    options = {"injections": inputs[1], "joint_options": {"fixed": {"sigma_memory": 0}}}
    with pytest.raises(InputError, match="needs sigma_memory to vary"):
        write_fit(Catalog(inputs[0]), tmp_path, **options)
