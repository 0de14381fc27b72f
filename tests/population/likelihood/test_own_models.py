"""A user's own memory model, weights, NumPyro's helper and the word on the penalties."""

import pickle

import gwpopulation
import numpy as np
import pandas as pd
import pytest
from bilby.hyper.model import Model
from gwpopulation.models.mass import power_law_primary_mass_ratio
from gwpopulation.models.redshift import PowerLawRedshift
from gwpopulation.vt import ResamplingVT
from scipy.stats import norm

from bilby_memory_hier import GaussianMemory, InputError, MemoryLikelihood, joint_likelihood
from bilby_memory_hier.core.amplitude import MEAN, STD
from bilby_memory_hier.population.simulate import (
    TRUTH,
    simulate_catalog,
    simulate_injections,
)
from tests.population import event_builders as build
from tests.population.test_memory_model import stock_value

both = pytest.mark.both_gwpopulations

POINT = {"mu_memory": 0.8, "sigma_memory": 1.5, "slope": 0.0}
MASSES = {"alpha": 2.5, "beta": 1.0, "mmin": 3.0, "mmax": 200.0, "lamb": 2.0}


class ByLogarithm(GaussianMemory):
    variable_names = [*GaussianMemory.variable_names, "slope"]

    def ln_prob(self, dataset, mu_memory, sigma_memory, slope):
        mean = mu_memory + slope * np.log(dataset["mass_1"])
        return super().ln_prob(dataset, mean, sigma_memory)


class ByCall(GaussianMemory):
    variable_names = ByLogarithm.variable_names

    def __call__(self, dataset, mu_memory, sigma_memory, slope):
        return super().__call__(
            dataset, mu_memory + slope * np.log(dataset["mass_1"]), sigma_memory
        )


def function(dataset, mu_memory, sigma_memory, slope):
    return ByLogarithm()(dataset, mu_memory, sigma_memory, slope)


def other_names(dataset, slope):
    mean, std = dataset[MEAN], dataset[STD]
    centre = 0.8 + slope * np.log(dataset["mass_1"])
    return norm.pdf(mean, centre, np.hypot(std, 1.5)) / norm.pdf(mean, 0, std)


@both
@pytest.mark.parametrize("model", [ByLogarithm(), ByCall(), function, other_names])
def test_a_users_memory_model_gives_the_stock_likelihood(model):
    events = [build.samples(seed).assign(prior=np.linspace(1, 2, 200)) for seed in range(3)]
    ours = pickle.loads(pickle.dumps(MemoryLikelihood(events, [model])))
    points = [POINT | {"slope": slope} for slope in (0.0, 0.3, -1.0)]
    expected = [stock_value(events, function, point) for point in points]
    assert np.ptp(expected) > 1
    assert list(map(ours.log_likelihood_ratio, points)) == pytest.approx(expected, abs=1e-9)
    weights = 1 / events[0]["prior"]
    sizes = ours.diagnostics(points[2])["event_effective_samples_without_memory"]
    assert sizes == pytest.approx(weights.sum() ** 2 / (weights**2).sum())


@both
def test_a_users_memory_model_follows_the_cosmology():
    from astropy.cosmology import FlatLambdaCDM
    from gwpopulation.experimental.cosmo_models import CosmoModel

    source = build.samples(0).assign(mass_1=lambda frame: frame["mass_1_source"])
    z = source["redshift"].to_numpy()
    distance = FlatLambdaCDM(90, 0.3).luminosity_distance(z).value
    detector = source[[MEAN, STD]].assign(
        mass_1=10.0, mass_1_detector=source["mass_1"] * (1 + z), luminosity_distance=distance
    )
    ours = MemoryLikelihood([detector], CosmoModel([ByLogarithm()], cosmo_model="FlatLambdaCDM"))
    # The prior is flat in the detector's frame, so the source's has the Jacobian.
    step = (FlatLambdaCDM(90, 0.3).luminosity_distance(z + 1e-7).value - distance) / 1e-7
    point = POINT | {"slope": 0.5}
    expected = stock_value([source.assign(prior=step * (1 + z))], function, point)
    found = ours.log_likelihood_ratio(point | {"H0": 90.0, "Om0": 0.3})
    assert found == pytest.approx(expected, abs=1e-4)


def flat(dataset):
    return 1.0


@both
@pytest.mark.parametrize("memory", [[], [GaussianMemory()], [ByLogarithm()]])
def test_weights_count_in_the_penalty_and_a_templates_excess_does_not(memory):
    frame = build.with_completed(build.samples(0))
    frame.loc[5, frame.filter(like="memory").columns] = np.nan
    weights = np.where(frame[MEAN] > 1, 20.0, np.arange(200) % 2)
    ours = MemoryLikelihood([frame.assign(weights=weights)], [flat, *memory])
    expected = build.equation_23(frame, 0.8, 1.5, "completed_", weights)
    assert ours.log_likelihood_ratio(POINT) == pytest.approx(expected, abs=1e-10)
    weights[5] = 0
    sizes = ours.diagnostics(POINT)["event_effective_samples_without_memory"]
    assert sizes == pytest.approx(weights.sum() ** 2 / (weights**2).sum())


def test_the_template_is_the_one_that_was_asked_for():
    frame = build.with_completed(build.samples(0))
    for options in (([flat], "paper"), ([flat, GaussianMemory(template="paper")], None)):
        ours = MemoryLikelihood([frame], options[0], template=options[1])
        assert ours.log_likelihood_ratio(POINT) == pytest.approx(build.equation_23(frame, 0.8, 1.5))
    with pytest.raises(InputError, match="does not reach the model's own factor"):
        MemoryLikelihood([frame], ByLogarithm(), template="paper")
    with pytest.raises(InputError, match="count it twice"):
        MemoryLikelihood([frame], [GaussianMemory(), function])


def test_a_subset_does_not_depend_on_the_order_of_the_rows():
    frame = build.samples(0)
    first, second = (
        MemoryLikelihood([each], flat, max_samples=50).log_likelihood_ratio(POINT)
        for each in (frame, frame[::-1])
    )
    assert first == pytest.approx(second, abs=1e-12)


@pytest.fixture
def on_jax():
    gwpopulation.set_backend("jax")
    yield
    gwpopulation.set_backend("numpy")


@both
@pytest.mark.parametrize("kind", ["any models", "the paper's"])
def test_numpyros_helper_gives_the_same_value_and_slope(request, kind):
    import jax
    from gwpopulation.experimental.numpyro import gwpopulation_likelihood_model
    from numpyro import handlers

    events = [build.with_completed(frame) for frame in simulate_catalog(3, 120, seed=2)]
    events = [events[0], events[1][:50].assign(weights=np.arange(50.0)), events[2][:60]]
    injections = simulate_injections(400)

    def build_likelihood():
        if kind == "the paper's":
            return joint_likelihood(events, injections, event_threshold=60)
        models = [power_law_primary_mass_ratio, PowerLawRedshift()]
        selection = ResamplingVT(Model([models[0], PowerLawRedshift()]), injections)
        return MemoryLikelihood(events, models, selection_function=selection, event_threshold=60)

    point = {**TRUTH, **MASSES, "mu_memory": 2.0, "sigma_memory": 1.0}
    host = build_likelihood()
    step = [host.log_likelihood_ratio(point | {"mu_memory": 2 + h}) for h in (0, 1e-5, -1e-5)]
    assert host.diagnostics(point)["event_penalty"] < -1
    request.getfixturevalue("on_jax")
    ours = build_likelihood()

    def helper(mean):
        model = handlers.seed(gwpopulation_likelihood_model, 0)
        return model(ours, point | {"mu_memory": mean}, fit_keys=["mass_1"])

    value, slope = jax.jit(jax.value_and_grad(helper))(2.0)
    assert float(value) == pytest.approx(float(step[0]), abs=1e-6)
    assert float(slope) == pytest.approx(float(step[1] - step[2]) / 2e-5, rel=1e-5)


def tilted(dataset, tilt):
    return gwpopulation.hyperpe.xp.exp(tilt * dataset["x"] - tilt**2 / 2)


def pressing(threshold):
    """The likelihood peaks at a tilt of 1, where 500 / e samples stay effective."""
    event = pd.DataFrame({"x": norm.ppf((np.arange(500) + 0.5) / 500), MEAN: 0.0, STD: 1.0})
    return MemoryLikelihood(
        [event],
        tilted,
        selection_function=lambda p: gwpopulation.hyperpe.xp.exp(10 * (p["tilt"] - 1) ** 2),
        event_threshold=threshold,
    )


@pytest.mark.parametrize("threshold, is_shaped", [(300, True), (10, False)])
def test_bilbys_samplers_are_told_when_the_penalty_shapes_the_answer(
    tmp_path, caplog, threshold, is_shaped
):
    import bilby

    priors = {"tilt": bilby.core.prior.Uniform(-3, 4), "mu_memory": 0.0, "sigma_memory": 0.0}
    options = {"nlive": 60, "sample": "unif", "bootstrap": 0, "check_point": False, "save": False}
    bilby.core.utils.random.seed(1)
    bilby.run_sampler(
        pressing(threshold),
        priors,
        outdir=str(tmp_path),
        use_ratio=True,
        print_progress=False,
        **options,
    )
    assert caplog.text.count("shapes this posterior") == is_shaped


def test_numpyro_is_told_too(on_jax, caplog):
    import jax
    import numpyro

    log_likelihood = jax.jit(pressing(300).log_likelihood_ratio)

    def model():
        tilt = numpyro.sample("tilt", numpyro.distributions.Uniform(-3, 4))
        point = {"tilt": tilt, "mu_memory": 0.0, "sigma_memory": 0.0}
        numpyro.factor("likelihood", log_likelihood(point))

    kernel = numpyro.infer.NUTS(model, max_tree_depth=3)
    chain = numpyro.infer.MCMC(kernel, num_warmup=50, num_samples=100, progress_bar=False)
    chain.run(jax.random.PRNGKey(0))
    jax.effects_barrier()
    assert caplog.text.count("shapes this posterior") == 1
