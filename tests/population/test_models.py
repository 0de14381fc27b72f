import array_api_strict
import numpy as np
import pytest
from bilby.hyper.model import Model
from scipy.integrate import quad
from scipy.stats import truncnorm

from bilby_memory_hier.population import models
from bilby_memory_hier.population.priors import with_shares
from bilby_memory_hier.population.simulate import simulate_injections
from tests.population.joint.builders import POINT, prior_draws

pytestmark = pytest.mark.both_gwpopulations

MASS = models.BrokenPowerLawTwoPeaks()
LOGARITHMIC = [
    {"alpha_1": 1.0, "alpha_2": 1.0, "beta": -1.0},
    {"alpha_1": 1 + 1e-9, "alpha_2": 1 - 1e-9, "beta": -1 + 1e-9},
    {"alpha_1": 1.02, "alpha_2": 0.977, "beta": -1.015},
    {"alpha_1": -4.0, "alpha_2": 12.0, "beta": 7.0, "lam_0": 1.0, "lam_1": 0.0},
    {"mpp_1": 1.0, "sigpp_1": 0.3, "break_mass": 2.0, "beta": -2.0},
]


def nodes(*edges, order=60):
    x, w = np.polynomial.legendre.leggauss(order)
    low, half = np.array(edges[:-1])[:, None], np.diff(edges)[:, None] / 2
    return (low + half * (x + 1)).ravel(), (half * w).ravel()


def mass_integral(model, point):
    peaks = [point[f"mpp_{i}"] + k * point[f"sigpp_{i}"] for i in "12" for k in (-9, 0, 9)]
    edges = np.unique(np.clip([0, point["break_mass"], *peaks, np.inf], model.mmin, model.mmax))
    log_mass, mass_weights = nodes(*np.log(edges))
    mass, (share, weights) = np.exp(log_mass)[:, None], nodes(0, 1)
    span = np.log(mass / model.mmin)
    ratio = np.exp(-span * share)
    density = model({"mass_1": mass * np.ones_like(ratio), "mass_ratio": ratio}, **point)
    return mass_weights @ (density * mass * ratio * span) @ weights


@pytest.mark.parametrize("point", [POINT | change for change in LOGARITHMIC] + prior_draws(8, 0))
def test_masses_are_normalised(point):
    assert mass_integral(MASS, point) == pytest.approx(1, abs=1e-10)


def test_another_mass_range_is_normalised():
    model = models.BrokenPowerLawTwoPeaks(mmin=2, mmax=100)
    assert mass_integral(model, POINT) == pytest.approx(1, abs=1e-10)


@pytest.mark.parametrize("point", prior_draws(5, 1) + [POINT | {"lamb": 0.0}])
def test_spins_tilts_and_redshift_are_normalised(point):
    for model, name, low in [(models.GaussianSpins(), "a", 0), (models.spin_tilts, "cos_tilt", -1)]:
        x, w = nodes(*np.linspace(low, 1, 9))
        pairs = dict(zip([f"{name}_1", f"{name}_2"], np.meshgrid(x, x), strict=True))
        assert w @ Model([model]).prob(pairs, **point) @ w == pytest.approx(1, abs=1e-9)
    redshift = models.PaperRedshift()
    total = quad(lambda z: redshift({"redshift": np.array([z])}, lamb=point["lamb"])[0], 0, 2.5)[0]
    assert total == pytest.approx(1, abs=1e-5)


def test_spin_magnitudes_are_scipys_truncated_normal():
    spins = {"a_1": np.array([0.0, 0.3, 1.0, 1.1]), "a_2": np.array([0.9, 0.3, 0.1, 0.5])}
    for mean, width in [(0.2, 0.01), (0.0, 0.3), (1.5, 0.05)]:
        normal = truncnorm(-mean / width, (1 - mean) / width, mean, width)
        found = models.GaussianSpins().ln_prob(spins, mu_chi=mean, sigma_chi=width)
        np.testing.assert_allclose(found, normal.logpdf(spins["a_1"]) + normal.logpdf(spins["a_2"]))


def test_the_product_is_the_transcription_of_appendix_a():
    from tests.population.joint import transcription

    sources = simulate_injections(300)
    volume = transcription.COSMOLOGY.differential_comoving_volume(sources["redshift"]).value
    for point in [POINT, *prior_draws(3, 2)]:
        expected = transcription.log_population(sources | {"log_volume": np.log(volume)}, point)
        found = Model(models.paper_models()).prob(sources, **point)
        np.testing.assert_allclose(found, np.exp(expected), rtol=1e-5, atol=1e-200)


def test_there_is_no_density_outside_the_support():
    outside = {
        "mass_1": np.array([2.0, 3.0, 10.0, 10.0, 301.0]),
        "mass_ratio": np.array([1.0, 1.0, 0.29, 1.1, 0.5]),
    }
    assert not MASS(outside, **POINT).any()
    inside = {"mass_1": np.array([30.0]), "mass_ratio": np.array([0.5])}
    assert MASS(inside, **POINT | {"lam_0": 0.9, "lam_1": 0.1}) > 0
    assert MASS(inside, **POINT | {"lam_0": 0.9, "lam_1": 0.2}) == 0


def test_quantiles_give_the_same_model():
    sources, quantiles = simulate_injections(50), {"lam_0_quantile": 0.3, "lam_1_quantile": 0.8}
    found = Model([models.DirichletBrokenPowerLawTwoPeaks()]).prob(sources, **POINT | quantiles)
    np.testing.assert_allclose(found, MASS(sources, **POINT | with_shares(quantiles)))


@pytest.mark.parametrize("model", [MASS, models.GaussianSpins()])
def test_other_array_libraries(model):
    import jax

    jax.config.update("jax_enable_x64", True)
    sources = {name: x for name, x in simulate_injections(50).items() if np.ndim(x)}
    sources["mass_1"][0], sources["a_1"][1] = 2.0, 1.5
    point = POINT | LOGARITHMIC[0]
    strict = model({name: array_api_strict.asarray(x) for name, x in sources.items()}, **point)
    np.testing.assert_allclose(np.from_dlpack(strict), model(sources, **point), rtol=1e-13)
    slopes = jax.jit(jax.grad(lambda p, data: model(data, **p).sum()))(point, sources)
    for name in model.variable_names:
        up, down = (model(sources, **point | {name: point[name] + h}).sum() for h in (1e-6, -1e-6))
        assert slopes[name] == pytest.approx((up - down) / 2e-6, rel=1e-5, abs=1e-8), name
