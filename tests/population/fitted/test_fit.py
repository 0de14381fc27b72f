"""The joint answer from a population's draws, against brute force and against direct sampling."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from bilby.core.prior import Uniform
from scipy.special import softmax

from bilby_memory_hier import InputError, MemoryBounds, fit_joint, fit_memory
from bilby_memory_hier.core.amplitude import LOG_WEIGHT, MEAN, STD
from bilby_memory_hier.core.quadrature.posterior import PARAMETERS, half_width
from bilby_memory_hier.population.catalog import Catalog
from bilby_memory_hier.population.catalog_fit import CatalogFit
from bilby_memory_hier.population.checks.monte_carlo_error import event_variances
from bilby_memory_hier.population.fitted.population import FittedPopulation
from bilby_memory_hier.population.fitted.reuse import reuse_population
from tests.manual import python_blocks
from tests.population.checks.slid_catalogs import slid_catalog
from tests.population.fitted.builders import (
    BOUNDS,
    LEVELS,
    Exact,
    all_found,
    leaning_spins,
    sample_jointly,
    spin_catalog,
)
from tests.population.memory_catalogs import with_template

EVENTS = spin_catalog(0, snr=1.5)
EXACT = Exact(EVENTS)
# Only a positive mean is allowed, so the memory tells each spin's sign, which nothing else does.
POSITIVE = MemoryBounds(mu=(0.5, 1.5), sigma=(0, 0.3))
LOUD = spin_catalog(1, events=50, samples=20, snr=4, blur=3, lean=0)


def joint(table, events=EVENTS, bounds=BOUNDS, **options):
    return fit_memory(events, bounds, models=[leaning_spins], hyperposterior=table, **options)


def intervals(samples):
    return {k: {key: samples[k].quantile(level) for key, level in LEVELS.items()} for k in samples}


@pytest.fixture(scope="module")
def draws():
    return EXACT.draws()


@pytest.fixture(scope="module")
def fit(draws):
    return joint(draws, draws=400)


def test_the_posterior_is_that_of_brute_force_and_the_population_matters(fit, draws):
    assert EXACT.misses(fit.summary) < 0.002
    assert EXACT.misses(fit.hyperparameters, ["lean"]) < 0.005
    assert EXACT.misses(intervals(fit.samples), ["lean", "mu_memory", "sigma_memory"]) < 0.015
    # Neither the memory alone, nor the population held at its median, would pass.
    assert EXACT.misses(fit_memory(EVENTS, BOUNDS).summary) > 0.03
    assert EXACT.misses(joint(draws.iloc[[200]]).summary) > 0.01
    lean, mu = np.meshgrid(EXACT.lean, EXACT.mu, indexing="ij")
    covariance = np.cov(lean.ravel(), mu.ravel(), aweights=EXACT.mass.sum(axis=2).ravel())
    expected = covariance[0, 1] / np.sqrt(np.prod(np.diag(covariance)))
    assert fit.samples["lean"].corr(fit.samples["mu_memory"]) == pytest.approx(expected, abs=0.04)


def test_against_direct_joint_sampling_with_a_loud_memory():
    events = spin_catalog(4, samples=30, snr=2, blur=1.5, lean=0.9)
    direct, fit = sample_jointly(events), joint(Exact(events).draws(256), events)

    def misses(found, names):
        return max(
            abs((direct[name] < found[name][key]).mean() - level)
            for name in names
            for key, level in LEVELS.items()
        )

    memory = ["mu_memory", "sigma_memory"]
    # The chains' own noise is about 0.01.
    assert misses(fit.summary, memory) < 0.025 and misses(fit.hyperparameters, ["lean"]) < 0.025
    assert misses(fit_memory(events, BOUNDS).summary, memory) > 0.1


def test_the_bayes_factors(fit):
    assert fit.log_bayes_factor_memory == pytest.approx(EXACT.log_bayes_factor(1), abs=0.005)
    no_memory = np.log(np.exp(EXACT.at([0.0], [0.0])).mean())
    assert fit.log_bayes_factor == pytest.approx(EXACT.log_evidence - no_memory, abs=0.005)


def test_a_subset_of_many_draws_is_good_to_a_percent_in_any_order(fit):
    many = EXACT.draws(20_000)
    part = joint(many)
    assert part.table.count < 4096
    for name in PARAMETERS:
        expected = fit.summary[name]
        assert part.summary[name] == pytest.approx(expected, abs=0.01 * half_width(expected))
    shuffled = joint(many.sample(frac=1, random_state=0), EVENTS[::-1])
    assert shuffled.summary["mu_memory"] == pytest.approx(part.summary["mu_memory"], abs=1e-4)


def test_weighted_draws_and_weighted_or_failed_samples(fit):
    flat = pd.DataFrame({"lean": EXACT.lean, "weights": softmax(EXACT.at([0.0], [0.0])).ravel()})
    events = []
    for event in EVENTS:
        # Ten rows stand five times, at a fifth of the weight, and one more row has failed.
        rows = pd.concat([event, *[event[:10]] * 4, event[:1]], ignore_index=True)
        rows["weights"] = np.where((rows.index < 10) | (rows.index >= 60), 0.2, 1.0)
        rows.loc[100, [MEAN, STD, LOG_WEIGHT]] = np.nan
        events.append(rows)
    assert EXACT.misses(joint(flat, events).summary) < 0.002


def test_a_known_term_moves_the_answer_and_the_papers_estimate_stands_beside_it(draws):
    moved = MemoryBounds(mu=(-4.7, 3.3), sigma=BOUNDS.sigma)
    fit = joint(draws, [with_template(event, "completed", -0.7) for event in EVENTS], moved)
    back = {key: value + 0.7 for key, value in fit.summary["mu_memory"].items()}
    assert EXACT.misses({"mu_memory": back}, ["mu_memory"]) < 0.003
    assert Exact(EVENTS, moved).misses(fit.paper) < 0.003
    expected = EXACT.log_bayes_factor(1.7) - EXACT.log_bayes_factor(0.7)
    assert fit.log_bayes_factor_memory == pytest.approx(expected, abs=0.02)


def test_draws_that_had_the_memory_do_not_get_it_twice(caplog):
    sampled = EXACT.joint_draws()
    fit = joint(sampled)
    assert EXACT.misses(fit.summary) < 0.005 and fit.effective_share > 0.99
    assert fit.log_bayes_factor_memory == pytest.approx(EXACT.log_bayes_factor(1), abs=0.05)
    assert EXACT.misses(joint(sampled[["lean"]]).hyperparameters, ["lean"]) > 0.02
    # A fit that held the width at zero, and had a narrower prior on the mean.
    narrow = Exact(EVENTS, MemoryBounds(mu=(0, 2), sigma=(0, 1e-9)), cells=(60, 80, 1))
    assert EXACT.misses(joint(narrow.joint_draws().assign(sigma_memory=0.0)).summary) < 0.01
    assert "for other bounds" in caplog.text
    with pytest.raises(InputError, match="do not give the answer"):
        joint(sampled.assign(mu_memory=sampled["mu_memory"] - 1))


@pytest.mark.parametrize(
    "given, fitted, is_open",
    [
        ("GW230518_125908", "S230518h", True),
        ("S230518h", "GW230518_125908", True),
        ("GW230518_125908", "event_1", True),
        ("GW230518_125908", "S230520ae", False),
        ("GW230518_125908", "GW230518_225908", False),
        ("SIM000", "SIM999", False),
    ],
)
def test_an_event_under_another_name_does_not_get_the_memory_twice(given, fitted, is_open):
    events = [event.copy() for event in EVENTS]
    events[0].attrs["name"] = given
    names = [fitted, *(event.attrs["name"] for event in EVENTS[1:])]
    population = FittedPopulation([leaning_spins], EXACT.joint_draws(), names, draws=16)
    with pytest.raises(InputError, match="count twice") if is_open else nullcontext():
        account = reuse_population(events, population, BOUNDS, 0, "completed").summary
        assert (account["events_not_in_fit"], account["events_not_given"]) == ([given], [fitted])


def test_the_checks_sum_over_the_population(draws):
    population = FittedPopulation([leaning_spins], draws)
    summary, _ = CatalogFit(Catalog(EVENTS), BOUNDS, 0, population=population).check()
    whole = EXACT.mass.sum(axis=0)
    for event, row in zip(EVENTS, summary["events"], strict=True):
        # The event's memory is left out. What it says of the population stays.
        own = EXACT.event_logs(event, EXACT.mu, EXACT.sigma) - EXACT.event_logs(event, [0], [0])
        moved = abs(softmax(EXACT.logs - own).sum(axis=0) - whole).sum() / 2
        assert row["influence"] == pytest.approx(moved, abs=0.004)
    wider = Exact(EVENTS, BOUNDS.doubled(), cells=(30, 200, 80))
    assert wider.misses(summary["prior_dependence"]["doubled"]) < 0.004
    shared = {"mu_memory": summary["shared_amplitude"]}
    assert EXACT.misses(shared, ["mu_memory"], softmax(EXACT.at(EXACT.mu, [0.0]))) < 0.005
    density, at_zero = np.exp(EXACT.logs).sum(axis=0), np.exp(EXACT.at([0.0], [0.0])).sum()
    level = whole[density > at_zero].sum()
    assert summary["no_memory"]["credible_level"] == pytest.approx(level, abs=0.01)
    assert summary["joint"]["population"]["model_check"]["agrees"]


def test_the_monte_carlo_error_is_the_scatter_of_joint_fits_to_fresh_samples():
    repeats, pool = 60, spin_catalog(0, samples=60 * 60, snr=1.5)
    medians = []
    for start in range(repeats):
        exact = Exact([event.iloc[start::repeats] for event in pool], cells=(12, 40, 10))
        below = np.append(0, np.cumsum(exact.mass.sum(axis=(0, 2))))
        medians.append(np.interp(0.5, below, exact.edges["mu_memory"]))
    parts = [[event.iloc[start::repeats] for event in pool] for start in range(3)]
    variances = [event_variances(joint(Exact(x).draws(64), x))[:, 0, 0].sum() for x in parts]
    # The scatter of 60 fits is itself known to 9%.
    assert np.mean(variances) ** 0.5 == pytest.approx(np.std(medians), rel=0.25)


def test_too_few_effective_draws_fail():
    with pytest.raises(InputError, match="stay effective.* Sample the two jointly"):
        joint(Exact(LOUD).draws(200), LOUD, POSITIVE)


def test_a_few_draws_get_a_warning(fit, draws):
    assert fit.warnings == []
    assert "draws are too few" in joint(draws[::50]).warnings[0]
    one_counts = draws.assign(log_weight=30.0 * (draws.index == 200))
    assert "draws are too few: 1 are" in joint(one_counts, draws=64).warnings[0]


def test_a_bayes_factor_that_few_draws_decide_is_not_given():
    exact = Exact(LOUD, POSITIVE, cells=(60, 30, 10))
    fit = joint(exact.joint_draws(256), LOUD, POSITIVE)
    assert exact.misses(fit.summary) < 0.02
    assert fit.log_bayes_factor_memory is fit.log_bayes_factor is None
    assert any("Bayes factor is not known" in warning for warning in fit.warnings)


@pytest.mark.parametrize(
    "events, bounds, memory, is_sampled",
    [(EVENTS, BOUNDS, True, True), (EVENTS, BOUNDS, "auto", False), (LOUD, POSITIVE, "auto", True)],
)
def test_our_sampler_takes_the_memory_only_when_it_must(
    events, bounds, memory, is_sampled, monkeypatch
):
    monkeypatch.setattr("bilby_memory_hier.population.joint.nested._ACCEPTED_MOVES", 5)
    options = {"sampler": "dynesty", "live_points": 40, "progress": False, "event_threshold": 0}
    model = {"models": leaning_spins, "priors": {"lean": Uniform(-1, 1)}}
    fit = fit_joint(events, all_found(), bounds=bounds, memory=memory, **model, **options)
    exact = EXACT if events is EVENTS else Exact(events, bounds, cells=(60, 60, 30))
    assert ("effective_share" not in fit.diagnostics) == is_sampled
    assert list(fit.samples) == ["lean", "mu_memory", "sigma_memory"] == list(fit.priors)
    # A hundred draws give a quantile to 0.05 in probability, and the table does far better.
    assert exact.misses(intervals(fit.samples), list(fit.samples)) < 0.17
    assert exact.misses(fit.memory.summary) < 0.04
    error = fit.diagnostics["log_evidence_error"]
    assert fit.log_bayes_factor == pytest.approx(exact.log_evidence, abs=3 * error)
    np.testing.assert_allclose(fit.sample_log_likelihoods[:5], fit.log_likelihoods(fit.samples[:5]))


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda draws: draws.drop(columns="lean"), "no column lean"),
        (lambda draws: draws.assign(lean=draws["lean"].where(draws.index != 7)), "draw 7"),
        (lambda draws: draws[:0], "0 draws"),
        (lambda draws: draws.assign(mu_memory=draws["lean"]), "only mu_memory"),
        (lambda draws: draws.assign(mu_memory=1.0, sigma_memory=0.0), "holds mu_memory at 1"),
        (lambda draws: draws.assign(H0=70 + draws["lean"]), "one cosmology"),
        (lambda draws: draws.assign(ln_bf_3=-9 * draws["lean"]), "do not give the events' Bayes"),
        (lambda draws: None, "both models and hyperposterior"),
    ],
)
def test_bad_draws(draws, change, message):
    with pytest.raises(InputError, match=message):
        joint(change(draws))


def test_a_shift_that_looks_like_a_normalisation_gets_a_warning(draws):
    fit = joint(draws.assign(lean=draws["lean"] - 0.5))
    assert "by a common factor, which varies with lean" in fit.warnings[0]


def test_an_event_outside_the_population_is_named(draws):
    outside = EVENTS[2].assign(cos_tilt_1=2.0)
    with pytest.raises(InputError, match="SIM002: none of its samples"):
        joint(draws[["lean"]], [*EVENTS[:2], outside])


def test_the_background_is_that_of_the_memory_only_fit():
    events = [event.assign(cos_tilt_1=0.3, prior=0.5) for event in slid_catalog(3)]
    found = joint(pd.DataFrame({"lean": [0.1, 0.4]}), events).summary["background"]
    assert found == fit_memory(events, BOUNDS).summary["background"] and found["p_value"] > 0


def test_the_manuals_example():
    scope = {}
    exec(python_blocks("population.md")[0], scope)
    assert scope["fit"].effective_draws > 100 and "alpha" in scope["fit"].hyperparameters
