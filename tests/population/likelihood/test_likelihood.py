"""MemoryLikelihood with models other than the paper's."""

import pickle

import gwpopulation
import numpy as np
import pandas as pd
import pytest
from bilby.hyper.model import Model
from gwpopulation.models.mass import (
    InterpolatedPowerlaw,
    SinglePeakSmoothedMassDistribution,
    two_component_primary_mass_ratio,
)
from gwpopulation.models.redshift import MadauDickinsonRedshift
from gwpopulation.models.spin import gaussian_chi_eff, iid_spin
from gwpopulation.vt import ResamplingVT
from scipy.stats import norm

from bilby_memory_hier import GaussianMemory, InputError, MemoryLikelihood, load_posteriors
from bilby_memory_hier.core.amplitude import MEAN, STD
from bilby_memory_hier.population.simulate import simulate_catalog, simulate_injections
from tests.population import event_builders

pytestmark = pytest.mark.both_gwpopulations

# fmt: off
POINT = {
    "alpha": 2.5, "beta": 1.0, "mmin": 4.0, "mmax": 90.0, "lam": 0.1, "mpp": 33.0, "sigpp": 4.0,
    "delta_m": 2.0, "gamma": 2.7, "kappa": 5.0, "z_peak": 1.9, "xi_spin": 0.6, "sigma_spin": 1.0,
    "amax": 1.0, "gaussian_mass_maximum": 100.0,
    "alpha_chi": 1.5, "beta_chi": 3.0, "mu_memory": 0.8, "sigma_memory": 2.0,
}
# fmt: on
NO_MEMORY = {"mu_memory": 0.0, "sigma_memory": 0.0}


def cut_power_law(dataset, alpha):
    """It has no log density, and is zero for some injections, which can make a gradient NaN."""
    return dataset["mass_1"] ** (-alpha / 10) * (dataset["mass_1"] < 70)


def stock_models():
    return [two_component_primary_mass_ratio, MadauDickinsonRedshift(), iid_spin, cut_power_law]


@pytest.fixture(scope="module")
def catalog():
    events = simulate_catalog(4, 400, seed=2)
    return [frame[:size] for frame, size in zip(events, (400, 30, 129, 64), strict=True)]


def build(catalog, extra=(), **options):
    selection = ResamplingVT(Model(stock_models()), simulate_injections(800))
    model = Model([*stock_models(), *extra])
    return MemoryLikelihood(catalog, model, selection_function=selection, **options)


def density(table):
    columns = {name: np.asarray(table[name]) for name in table}
    return Model(stock_models()).prob(columns, **POINT) / columns["prior"]


def by_hand(catalog, event_threshold, selection_threshold):
    injections = simulate_injections(800)
    found, drawn = density(injections), injections["total_generated"]
    selection_size = found.sum() ** 2 / ((found**2).sum() - found.sum() ** 2 / drawn)
    value, variance = -4 * np.log(found.sum() / drawn), 16 / selection_size
    sizes = []
    for frame in catalog:
        plain, mean, std = density(frame), frame[MEAN].to_numpy(), frame[STD].to_numpy()
        weights = plain * norm.pdf(mean, 0.8, np.hypot(std, 2.0)) / norm.pdf(mean, 0, std)
        value += np.log(weights.mean())
        variance += weights.var() / len(weights) / weights.mean() ** 2
        sizes.append(plain.sum() ** 2 / (plain**2).sum())
    value += min(0, (min(sizes) - event_threshold) / (0.05 * event_threshold))
    value += min(0, (selection_size - selection_threshold) / (0.05 * selection_threshold))
    return value, variance


@pytest.mark.parametrize("event, selection", [(None, None), (50, 16), (4, 1000), (1e9, 1e9)])
def test_unequal_events_keep_all_their_samples(catalog, event, selection):
    likelihood = build(catalog, event_threshold=event, selection_threshold=selection)
    expected = by_hand(catalog, event or 4, selection or 16)
    assert isinstance(likelihood, gwpopulation.hyperpe.HyperparameterLikelihood)
    assert likelihood.samples_per_posterior.tolist() == [400, 30, 129, 64]
    assert likelihood.ln_likelihood_and_variance(POINT) == pytest.approx(expected, rel=1e-9)
    assert likelihood.log_likelihood_ratio(POINT) == pytest.approx(expected[0], rel=1e-9)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_model_that_caches_by_the_datas_shape(catalog):
    def alone(frame):
        columns = {name: frame[name].to_numpy() for name in frame}
        weights = Model([SinglePeakSmoothedMassDistribution()]).prob(columns, **POINT)
        return np.log(np.mean(weights / columns["prior"]))

    likelihood = MemoryLikelihood(catalog, SinglePeakSmoothedMassDistribution(), event_threshold=0)
    expected = sum(map(alone, catalog))
    assert likelihood.log_likelihood_ratio(POINT | NO_MEMORY) == pytest.approx(expected, rel=1e-9)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("kind", [SinglePeakSmoothedMassDistribution, InterpolatedPowerlaw])
def test_a_model_that_has_seen_other_samples_and_serves_the_injections_too(catalog, kind):
    point = POINT | {f"mass{i}": mass for i, mass in enumerate(np.geomspace(2, 100, 10))}
    point |= {f"fmass{i}": i % 3 for i in range(10)}

    def value(events, for_events, for_injections):
        selection = ResamplingVT([for_injections], simulate_injections(200))
        likelihood = MemoryLikelihood(events, [for_events], selection_function=selection)
        return likelihood.log_likelihood_ratio(point)

    used, *fresh = (kind(normalization_shape=(60, 30)) for _ in range(3))
    backwards = pd.concat(catalog)[::-1]
    Model([used]).prob({name: backwards[name].to_numpy() for name in backwards}, **point)
    assert value(catalog, used, used) == pytest.approx(value(catalog, *fresh), rel=1e-12)


class Scaled(ResamplingVT):
    def __call__(self, parameters):
        mean, variance = super().__call__(parameters)
        return 2 * mean, 4 * variance


def test_a_selection_function_gives_its_own_value_without_its_hard_cut(catalog):
    def likelihood(kind=ResamplingVT, **options):
        selection = kind(stock_models(), simulate_injections(800), **options)
        return MemoryLikelihood(
            catalog, stock_models(), selection_function=selection, selection_threshold=1000
        )

    value, variance = by_hand(catalog, 4, 1000)
    found = likelihood(Scaled).ln_likelihood_and_variance(POINT)
    assert found == pytest.approx((value - 4 * np.log(2), variance), rel=1e-9)
    # gwpopulation divides xi by exp((3 + n_events) / (2 N_eff)), and cuts at N_eff = 4 n_events.
    plain, marginal = likelihood(), likelihood(marginalize_uncertainty=True, n_events=500)
    shift = 4 * 503 / (2 * plain.diagnostics(POINT)["selection_effective_samples"])
    found = marginal.ln_likelihood_and_variance(POINT)
    assert found == pytest.approx((value + shift, variance), rel=1e-9)
    rates = []
    for each in (plain, marginal):
        np.random.seed(0)
        rates.append(each.generate_rate_posterior_sample(POINT))
    assert rates[0] == pytest.approx(rates[1])
    with pytest.raises(InputError, match="needs its n_events"):
        likelihood(marginalize_uncertainty=True)


def test_a_column_that_the_prior_is_not_a_density_in(tmp_path):
    labels = {"C00:NRSur7dq4": event_builders.samples(0)}
    path = event_builders.write_summary(tmp_path / "GW150914.h5", labels)
    events = load_posteriors(path, columns=["chi_eff"])
    point = POINT | {"mu_chi_eff": 0.0, "sigma_chi_eff": 0.2}
    assert np.isfinite(MemoryLikelihood(events, stock_models()).log_likelihood_ratio(point))
    with pytest.raises(InputError, match="read chi_eff, which columns= kept"):
        MemoryLikelihood(events, [gaussian_chi_eff]).log_likelihood_ratio(point)


def flat(dataset):
    return np.ones_like(dataset["x"])


def test_the_selection_variance_of_two_events_on_paper():
    # Weights (1, 3) and (2, 2) have variances 1/8 and 0; xi = 0.5 +- 0.1 adds 2^2 (0.1 / 0.5)^2.
    events = [
        pd.DataFrame({"x": 0.0, "prior": 1 / np.array(weights), MEAN: 0.0, STD: 1.0})
        for weights in ([1, 3], [2, 2])
    ]
    options = {"selection_function": lambda p: (0.5, 0.01), "event_threshold": 0}
    likelihood = MemoryLikelihood(events, flat, **options)
    expected = 2 * np.log(2) - 2 * np.log(0.5), 0.125 + 0.16
    assert likelihood.ln_likelihood_and_variance(NO_MEMORY) == pytest.approx(expected)
    extra = likelihood.generate_extra_statistics(dict(NO_MEMORY))
    found = [extra[name] for name in ("var_0", "selection", "selection_variance", "variance")]
    assert found == pytest.approx([0.125, 0.5, 0.04, 0.285])
    strict = MemoryLikelihood(events, flat, maximum_uncertainty=0.28, **options)
    assert strict.log_likelihood_ratio(NO_MEMORY) == -np.inf


def test_diagnostics_include_the_memory_and_penalties_do_not():
    event = pd.DataFrame({"x": 0.0, "prior": 1.0, MEAN: [40.0] + [0.0] * 9, STD: 1.0})
    likelihood = MemoryLikelihood([event], flat, event_threshold=9)
    loud = {"mu_memory": 40.0, "sigma_memory": 0.0}
    found = likelihood.diagnostics(loud)
    assert found["event_effective_samples"] == pytest.approx(1)
    assert found["event_effective_samples_without_memory"] == pytest.approx(10)
    assert (found["variance"], found["event_penalty"]) == pytest.approx((0.9, 0))
    assert likelihood.log_likelihood_ratio(loud) == pytest.approx(800 - np.log(10))
    weights = likelihood.posterior_predictive_resample(loud, return_weights=True)[1]
    assert weights[0] == pytest.approx(1)


def test_memory_is_counted_once_and_never_in_the_selection(catalog):
    twice = build(catalog, extra=[GaussianMemory()]).log_likelihood_ratio(POINT)
    assert twice == pytest.approx(by_hand(catalog, 4, 16)[0], rel=1e-9)
    selection = ResamplingVT([*stock_models(), GaussianMemory()], simulate_injections(10))
    with pytest.raises(InputError, match="selection function's model includes the memory"):
        MemoryLikelihood(catalog, stock_models(), selection_function=selection)


def test_a_second_reader_of_the_memory_columns_does_not_replace_the_first(catalog):
    likelihood = build(catalog, extra=[lambda dataset: 1 / dataset[STD], GaussianMemory()])
    with pytest.raises(InputError, match="could count it twice"):
        likelihood.log_likelihood_ratio(POINT)


def test_an_event_outside_the_model_has_likelihood_zero(catalog):
    assert build(catalog).log_likelihood_ratio(POINT | {"mmin": 60.0}) == -np.inf


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_parameters_held_as_state(catalog):
    likelihood = build(catalog, ln_evidences=[1, 2, 3, 4])
    likelihood.parameters.update(POINT)
    assert likelihood.log_likelihood() == pytest.approx(10 + by_hand(catalog, 4, 16)[0])


def test_it_pickles_after_a_call(catalog):
    selection = ResamplingVT([cut_power_law], simulate_injections(200))
    likelihood = MemoryLikelihood(catalog, cut_power_law, selection_function=selection)
    value = likelihood.log_likelihood_ratio(POINT)
    assert pickle.loads(pickle.dumps(likelihood)).log_likelihood_ratio(POINT) == value > -np.inf


def test_the_jax_backend(catalog):
    import jax

    host = build(catalog, event_threshold=50)
    names = ("alpha", "gamma", "alpha_chi", "mu_memory", "sigma_memory")
    expected = {
        name: sum(
            h * host.log_likelihood_ratio(POINT | {name: POINT[name] + h}) for h in (1e-5, -1e-5)
        )
        / 2e-10
        for name in names
    }
    gwpopulation.set_backend("jax")
    try:
        likelihood = build(catalog, event_threshold=50)
        value, slopes = jax.jit(jax.value_and_grad(likelihood.log_likelihood_ratio))(POINT)
    finally:
        gwpopulation.set_backend("numpy")
    assert float(value) == pytest.approx(by_hand(catalog, 50, 16)[0], rel=1e-9)
    assert {name: float(slopes[name]) for name in names} == pytest.approx(expected, rel=1e-5)
