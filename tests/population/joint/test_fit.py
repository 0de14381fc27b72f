import json
from dataclasses import replace
from unittest.mock import patch

import jax
import numpy as np
import pandas as pd
import pytest
from bilby.core.prior import Uniform
from scipy.special import softmax

from bilby_memory_hier import InputError, fit_joint
from bilby_memory_hier.cli.fit import main
from bilby_memory_hier.core.amplitude import LOG_WEIGHT
from bilby_memory_hier.core.joint.normalisation import HYPERPARAMETERS, MEMORY_NAMES
from bilby_memory_hier.population.bounds import MemoryBounds
from bilby_memory_hier.population.joint.sample_weights import SampleWeights
from bilby_memory_hier.population.models import paper_models
from bilby_memory_hier.population.priors import QUANTILE_NAMES, uniform_priors
from bilby_memory_hier.population.simulate import TRUTH, simulate_catalog, simulate_injections
from tests.population.event_builders import write_injections
from tests.population.joint import transcription

KNOWN = TRUTH | {"mu_memory": 2.0, "sigma_memory": 1.0}


@pytest.fixture(scope="module")
def inputs():
    return simulate_catalog(20, 448, truth=KNOWN, memory_snr=1.5, seed=1), simulate_injections(6000)


@pytest.fixture(scope="module")
def command(inputs, tmp_path_factory):
    """The exit status, the folder and the fit of bilby_memory_fit."""
    folder, fits = tmp_path_factory.mktemp("joint"), []
    for event in inputs[0]:
        event.to_csv(folder / f"{event.attrs['name']}.csv", index=False)
    write_injections(folder / "found.hdf", inputs[1])
    arguments = [*sorted(map(str, folder.glob("*.csv"))), "--injections", f"{folder}/found.hdf"]

    def kept(*args, **options):
        fits.append(fit_joint(*args, **options))
        return fits[0]

    with patch("bilby_memory_hier.population.joint.fit.fit_joint", kept):
        status = main([*arguments, "--outdir", f"{folder}/fit", "--chains", "2", "--warmup", "160"])
    return status, folder / "fit", fits[0]


@pytest.fixture(scope="module")
def nuts(command):
    return command[2]


def test_the_truth_is_recovered(nuts):
    assert nuts.problems == []
    assert list(nuts.samples) == list(HYPERPARAMETERS)
    below = (nuts.samples < pd.Series(KNOWN)).mean()
    assert below.between(0.003, 0.997).all(), below
    assert nuts.samples["mu_memory"].std() < 0.4
    assert nuts.samples["beta"].std() < 1, "the prior alone gives 2.6"
    assert nuts.log_bayes_factor is None
    json.dumps(nuts.diagnostics, allow_nan=False)


def test_a_sound_fit_through_the_command(command):
    status, folder, fit = command
    summary = json.loads((folder / "summary.json").read_text())
    assert (status, summary["analysis"], summary["joint"]["problems"]) == (0, "joint", [])
    assert summary["mu_memory"] == fit.memory.summary["mu_memory"]
    assert fit.memory.cdf("mu_memory", fit.samples["mu_memory"].median()) == pytest.approx(
        0.5, 0.04
    )
    assert fit.diagnostics["effective_share"] > 0.8 and "mu_memory" not in fit.diagnostics["r_hat"]
    assert summary["general_relativity"]["allowed"] is summary["no_memory"]["allowed"] is False
    page = (folder / "report.html").read_text()
    assert "Largest R-hat" in page and "This fit failed" not in page


def test_the_evidence_and_wide_bounds_against_quadrature():
    events, injections = simulate_catalog(8, 64, memory_snr=1.5), simulate_injections(200)
    free = ("mu_memory", *QUANTILE_NAMES)
    fixed = {name: TRUTH[name] for name in uniform_priors() if name not in free}
    options = {"bounds": MemoryBounds(mu=(-1e15, 1e15)), "fixed": fixed, "progress": False}
    fit = fit_joint(events, injections, sampler="dynesty", live_points=60, **options)
    rng = np.random.default_rng(0)
    shares = rng.dirichlet([1, 1, 1], 5000)
    draws = pd.DataFrame(
        fixed
        | {"lam_0": shares[:, 0], "lam_1": shares[:, 1], "mu_memory": rng.uniform(-1, 3, 5000)}
    )
    likelihoods = np.exp(fit.log_likelihoods(draws))
    json.dumps(fit.diagnostics, allow_nan=False)
    error = fit.diagnostics["log_evidence_error"]
    assert fit.log_bayes_factor == pytest.approx(
        np.log(likelihoods.mean() * 4 / 2e15), abs=3 * error
    )
    chains = fit_joint(events, injections, chains=2, warmup=120, draws=400, **options)
    for name in ("mu_memory", "lam_0", "lam_1"):
        mean = np.average(draws[name], weights=likelihoods)
        width = np.average((draws[name] - mean) ** 2, weights=likelihoods) ** 0.5
        assert chains.samples[name].mean() == pytest.approx(mean, abs=0.2 * width)
        assert chains.samples[name].std() == pytest.approx(width, rel=0.15)
    assert fit.priors["beta"].peak == TRUTH["beta"]


def test_what_a_fit_offers_the_report(inputs, nuts):
    data, draws = transcription.prepare(*inputs), nuts.samples[:2]
    expected = transcription.parts(draws.iloc[1].to_dict(), data)
    np.testing.assert_allclose(nuts.event_log_likelihoods(draws)[1], expected["events"])
    assert nuts.log_selection(draws)[1] == pytest.approx(float(expected["selection"]))
    point = draws.iloc[0].to_dict()
    weights = softmax(
        transcription.log_population(data[0], point) - np.log(data[0]["prior"]), axis=1
    )
    np.testing.assert_allclose(nuts.sample_weights.mean([point, point]), weights, atol=1e-14)
    general = SampleWeights.of(inputs[0], paper_models(), point)
    np.testing.assert_allclose(general.mean([point]), weights, atol=1e-14)
    blank = transcription.parts(point | dict.fromkeys(MEMORY_NAMES, 0.0), data)["events"]
    for each in (nuts.sample_weights, general):
        np.testing.assert_allclose(each.at(point)[1], blank, atol=1e-5)
    np.testing.assert_allclose(np.sum(nuts.population_weights(), axis=1), 1)
    grid, densities = replace(nuts, samples=draws).distributions()["mass_1"]
    np.testing.assert_allclose(np.trapezoid(densities, grid), [1, 1], atol=0.01)
    assert set(nuts.priors) == set(HYPERPARAMETERS)


def test_a_poor_fit_says_so():
    inputs = simulate_catalog(12, 10), simulate_injections(60)
    options = {"chains": 2, "warmup": 12, "draws": 12, "seed": 3, "progress": False}
    first = fit_joint(*inputs, **options)
    assert "have not converged" in first.problems[0]
    assert "Monte Carlo variance" in first.problems[-1]
    assert first.diagnostics["event_penalised_share"] == 1


def test_the_fit_without_memory_has_no_trace_of_it():
    """Through thinning, and against quadrature. The memory is loud, and its log w favours spin."""
    events, injections = simulate_catalog(6, 3000, memory_snr=5), simulate_injections(20_000)
    for event in events:
        event[LOG_WEIGHT] += 20 * event["a_1"]
    free = ("mu_chi", *MEMORY_NAMES)
    priors = {name: TRUTH[name] for name in TRUTH if name not in free} | {"mu_chi": Uniform(0, 0.7)}
    options = {"chains": 2, "warmup": 80, "draws": 400, "event_threshold": 500, "progress": False}
    fit = fit_joint(events, injections, priors=priors, memory=False, **options)
    assert not set(MEMORY_NAMES) & set(fit.samples)
    assert np.ptp(fit.sample_weights.events.memory[2]) > 10
    data, grid = transcription.prepare(events, injections), np.linspace(0, 0.7, 141)
    direct = jax.jit(transcription.log_likelihood)
    blank = TRUTH | dict.fromkeys(MEMORY_NAMES, 0.0)
    means = []
    for threshold in (500.0, 1e-3):
        weights = softmax([direct(blank | {"mu_chi": x}, data, (threshold, 24.0)) for x in grid])
        means.append((weights @ grid, np.sqrt(np.cov(grid, aweights=weights, ddof=0))))
    (mean, width), (unpenalised, _) = means
    assert fit.samples["mu_chi"].mean() == pytest.approx(mean, abs=0.15 * width)
    assert fit.samples["mu_chi"].std() == pytest.approx(width, rel=0.12)
    assert fit.diagnostics["accepted_share"] > 0.7
    assert abs(unpenalised - mean) > 0.5 * width and fit.diagnostics["penalty_shapes_answer"]
    assert np.sign(fit.diagnostics["penalty_shifts"]["mu_chi"]) == np.sign(unpenalised - mean)
    assert "shapes the answer: without it, mu_chi would move" in fit.warnings[0]


def test_an_event_near_an_edge_of_the_support_is_kept(inputs):
    (first, second, *_), injections = inputs
    light = second.assign(mass_ratio=np.where(second.index < 400, 0.01, 0.9))
    fit = fit_joint([first, light], injections, chains=2, warmup=12, draws=8, progress=False)
    assert fit.diagnostics["event_share_outside_support"][1] == pytest.approx(0.89, abs=0.01)


def test_an_event_all_but_outside_the_support_is_named(inputs):
    (first, second, *_), injections = inputs
    light = second.assign(mass_ratio=np.where(second.index < len(second) - 9, 0.01, 0.9))
    injections = injections | {"mass_ratio": injections["mass_ratio"].copy()}
    injections["mass_ratio"][:100] = 0.001
    with pytest.raises(InputError, match=f"{second.attrs['name']}: 98% of the samples lie outside"):
        fit_joint([first, light], injections)
