"""Models as their users have them: already fitted, subclassed, or with hard edges."""

import gwpopulation
import numpy as np
import pandas as pd
import pytest
from bilby.core.prior import Uniform
from bilby.hyper.model import Model
from gwpopulation.models import mass, redshift, spin
from scipy import stats

from bilby_memory_hier import InputError, fit_joint
from bilby_memory_hier.population.fitted.population import FittedPopulation
from bilby_memory_hier.population.joint.any_population import ModelWeights
from bilby_memory_hier.population.joint.named_population import load_population
from bilby_memory_hier.population.joint.sample_weights import SampleWeights
from bilby_memory_hier.population.likelihood import astrophysical_model
from bilby_memory_hier.population.simulate import simulate_catalog

pytestmark = pytest.mark.both_gwpopulations

EVENTS = simulate_catalog(1, 64)
DATA = {name: column.to_numpy() for name, column in EVENTS[0].items()}
GRID = {"normalization_shape": (60, 30)}
POINT = dict(alpha=2.5, beta=1.0, mmin=3.5, mmax=100.0, lam=0.1, mpp=33.0, sigpp=4.0, delta_m=2.0)
POINT |= {"lamb": 2.0} | {f"a{i}": i / 3 for i in range(4)} | {f"fa{i}": -1.0 * i for i in range(4)}


def assert_weights(models, expected, point=POINT):
    population = FittedPopulation(models, pd.DataFrame([point]))
    draw = population.distinct.parameters([0])
    [found] = SampleWeights.of(EVENTS, population.model, draw[0]).mean(draw)
    expected = expected / DATA["prior"]
    np.testing.assert_allclose(found, expected / expected.sum(), rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize(
    "make",
    [
        lambda: mass.SinglePeakSmoothedMassDistribution(**GRID),
        lambda: spin.SplineSpinMagnitudeIdentical(nodes=4),
    ],
)
def test_a_model_that_has_seen_other_samples(make):
    used = make()
    Model([used]).prob({name: column[::-1] for name, column in DATA.items()}, **POINT)
    assert_weights([used], Model([make()]).prob(DATA, **POINT))


def test_a_model_that_was_first_called_in_a_compiled_fit():
    jax = pytest.importorskip("jax")
    used = mass.SinglePeakSmoothedMassDistribution(**GRID)
    jax.make_jaxpr(lambda x: setattr(used, "_q_interpolant", [x]))(1.0)
    assert_weights([used], Model([type(used)(**GRID)]).prob(DATA, **POINT))


class EqualMasses(mass.SinglePeakSmoothedMassDistribution):
    def p_q(self, dataset, beta, mmin, delta_m):
        return super().p_q(dataset, beta, mmin, delta_m) * dataset["mass_ratio"] ** 8


class Heavy(mass.SinglePeakSmoothedMassDistribution):
    def __call__(self, dataset, **parameters):
        return super().__call__(dataset, **parameters) * dataset["mass_1"] ** 3


class Nearby(redshift.PowerLawRedshift):
    def psi_of_z(self, redshift, **parameters):
        return np.exp(-parameters["lamb"] * redshift)


@pytest.mark.parametrize("model", [EqualMasses(**GRID), Heavy(**GRID), Nearby()])
def test_a_subclass_is_not_taken_for_its_base(model):
    assert_weights([model], Model([model]).prob(DATA, **POINT))


def test_shapes_left_in_a_model_do_not_replace_the_draws_moments():
    model = Model([spin.iid_spin_magnitude_beta])
    model.parameters.update(alpha_chi=9.0, beta_chi=1.2)
    beta = stats.beta(2, 5)
    expected = beta.pdf(DATA["a_1"]) * beta.pdf(DATA["a_2"])
    assert_weights(model, expected, {"mu_chi": beta.mean(), "sigma_chi": beta.var()})


def test_a_model_that_is_not_a_product_is_refused():
    class Sum(Model):
        def prob(self, data, **parameters):
            return sum(Model([each]).prob(data, **parameters) for each in self.models)

    with pytest.raises(InputError, match="Sum has its own way to combine"):
        FittedPopulation(Sum([Heavy(**GRID), Nearby()]), pd.DataFrame([POINT]))


def test_a_cosmology_that_the_redshift_model_takes_must_not_vary():
    models = [redshift.PowerLawRedshift(cosmo_model="FlatLambdaCDM")]
    point = {"lamb": 2.0, "Om0": 0.3}
    FittedPopulation(models, pd.DataFrame(point | {"H0": [70.0, 70.0]}))
    with pytest.raises(InputError, match="varies H0"):
        FittedPopulation(models, pd.DataFrame(point | {"H0": [60.0, 70.0]}))
    with pytest.raises(InputError, match="varies H0"):
        fit_joint(EVENTS, {}, models=models, priors=point | {"H0": Uniform(60, 70)})


def test_a_prior_past_the_models_masses_is_refused(tmp_path):
    priors = POINT | {"mmax": "Uniform(60, 100.5)"}
    (tmp_path / "a.prior").write_text("\n".join(f"{k} = {v}" for k, v in priors.items()))
    with pytest.raises(InputError, match="reaches mmax = 100.5, and the model's masses run"):
        load_population(["c"], tmp_path / "a.prior")


def test_a_sample_with_no_density_leaves_the_gradient_a_number():
    jax = pytest.importorskip("jax")

    def with_an_edge(dataset, slope):
        return dataset["mass_1"] ** slope * (1.0 * (dataset["mass_1"] > 5))

    features = np.array([[0.0, 0.0], [3.0, 30.0]])
    weights = ModelWeights(astrophysical_model(with_an_edge), ["mass_1"], features, on_jax=True)
    found = jax.jit(jax.grad(lambda slope: weights({"slope": slope}).max()))(-2.0)
    assert found == pytest.approx(np.log(30)) and gwpopulation.hyperpe.xp is np
