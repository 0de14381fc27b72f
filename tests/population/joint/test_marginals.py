import numpy as np
import pytest
from gwpopulation.models.mass import SinglePeakSmoothedMassDistribution
from scipy import stats

from bilby_memory_hier.population import simulate
from bilby_memory_hier.population.joint.marginals import Marginals
from bilby_memory_hier.population.likelihood import astrophysical_model
from bilby_memory_hier.population.models import paper_models
from tests.population.joint.builders import POINT

pytestmark = pytest.mark.both_gwpopulations

INJECTIONS = simulate.simulate_injections(50)


def marginals(models, point, injections=INJECTIONS):
    curves = Marginals(astrophysical_model(models), injections, point).densities([point])
    return {name: (grid, density) for name, (grid, (density,)) in curves.items()}


def test_the_papers_marginals_match_draws_from_the_population():
    sources = simulate._draw_population(POINT, np.random.default_rng(0))
    sources |= {"a": sources["a_2"], "cos_tilt": sources["cos_tilt_1"]}
    curves = marginals(paper_models(), POINT)
    assert set(curves) == {"mass_1", "mass_ratio", "a", "cos_tilt", "redshift"}
    for name, (grid, density) in curves.items():
        cells = density * np.gradient(grid)
        drawn = np.searchsorted(np.sort(sources[name]), grid) / len(sources[name])
        assert cells.sum() == pytest.approx(1, abs=1e-3), name
        assert np.abs(np.cumsum(cells) - cells / 2 - drawn).max() < 0.007, name


def test_factors_that_share_a_column_are_summed_together():
    def ratios(dataset):
        return 2 * dataset["mass_ratio"]

    def spins(dataset, slope):
        return stats.norm.pdf(dataset["chi_eff"], slope * (1 - dataset["mass_ratio"]), 0.1)

    curves = marginals([ratios, spins], {"slope": 0.4}, INJECTIONS | {"chi_eff": np.zeros(50)})
    grid, density = curves["mass_ratio"]
    np.testing.assert_allclose(density, 2 * grid, rtol=1e-6)
    grid, density = curves["chi_eff"]
    mean = np.average(grid, weights=density)
    assert mean == pytest.approx(0.4 / 3, abs=1e-4)
    variance = np.average((grid - mean) ** 2, weights=density)
    assert variance == pytest.approx(0.1**2 + 0.4**2 / 18, rel=1e-3)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_model_that_remembers_its_data():
    point = dict(alpha=2.5, mmin=4.0, mmax=90.0, lam=0.1, mpp=33.0, sigpp=4.0, delta_m=2.0)
    model = SinglePeakSmoothedMassDistribution()
    grid, density = marginals(model, point | {"beta": 1.0})["mass_1"]
    exact = model.p_m1({"mass_1": grid}, **point, **model.kwargs)
    np.testing.assert_allclose(density[grid > 6], exact[grid > 6], rtol=0.01)


def test_a_column_that_follows_from_others_is_not_a_variable():
    def masses(dataset):
        """Flat in mass_1 and in mass_ratio, and then weighted by mass_2."""
        return dataset["mass_2"] + 0 * dataset["mass_1"] * dataset["mass_ratio"]

    def spins(dataset):
        names = ("a_1", "a_2", "cos_tilt_1", "cos_tilt_2")
        return np.exp(dataset["chi_eff"]) + 0 * sum(dataset[name] for name in names)

    curves = marginals([masses], {})
    assert set(curves) == {"mass_1", "mass_ratio"}
    grid, density = curves["mass_ratio"]
    np.testing.assert_allclose(density, 2 * grid, rtol=1e-6)
    unknown = Marginals(astrophysical_model([spins]), INJECTIONS, {})
    assert unknown.densities([{}]) == {}
    assert "also read chi_eff, which follows from those" in unknown.warnings[0]
