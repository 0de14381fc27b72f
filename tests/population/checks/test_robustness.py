import numpy as np
import pytest

from bilby_memory_hier import fit_memory
from bilby_memory_hier.core.quadrature.posterior import PARAMETERS, half_width
from bilby_memory_hier.population.bounds import MemoryBounds
from bilby_memory_hier.population.catalog import Catalog
from bilby_memory_hier.population.catalog_fit import CatalogFit
from bilby_memory_hier.population.checks import robustness
from tests.population.memory_catalogs import BruteForce, graded, simulated_catalog, table


def test_influence_equals_a_refit_even_where_one_event_carries_the_fit():
    catalog = [*simulated_catalog(0, 5, 10, samples=6, right_sign=0.8), table(1.2, 0.05)]
    fit = fit_memory(catalog)
    rows = robustness.leave_one_out(fit)
    edges = graded(-100, 100, 1.2, 0.5, 300), graded(0, 100, 0, 0.2, 80)
    whole = BruteForce(catalog, *edges)
    for index, row in enumerate(rows):
        others = catalog[:index] + catalog[index + 1 :]
        distance = np.abs(BruteForce(others, *edges).mass - whole.mass).sum() / 2
        assert row["influence"] == pytest.approx(distance, abs=3e-3)
        refit = fit_memory(others).summary
        for name in ("mu_memory", "sigma_memory"):
            shift = refit[name]["median"] - fit.summary[name]["median"]
            assert row[f"{name}_shift"] == pytest.approx(shift, abs=5e-3 * half_width(refit[name]))
    assert np.argmax([row["influence"] for row in rows]) == 5


def test_influences_keep_the_order_of_a_long_catalog():
    catalog = [table(0, 1e15)] * 300
    catalog[7], catalog[290] = table(1, 1), table(2, 1)
    influence = np.array(
        [row["influence"] for row in robustness.leave_one_out(fit_memory(catalog))]
    )
    assert list(np.flatnonzero(influence > 1e-9)) == [7, 290]


def test_the_bootstrap_of_equal_errors_is_that_of_a_mean():
    means = np.random.default_rng(1).normal(1, 3, 100)
    result = robustness.bootstrap(fit_memory([table(mean, 3) for mean in means]))["mu_memory"]
    assert half_width(result["median"]) == pytest.approx(means.std() / 10, rel=0.15)
    assert result["median"]["median"] == pytest.approx(means.mean(), abs=0.07)


def test_the_shared_amplitude_is_the_weighted_mean_however_scattered_the_events():
    rng = np.random.default_rng(2)
    means, stds = rng.normal(1, 5, 30), 10 ** rng.uniform(-2, 1, 30)
    shared = fit_memory(list(map(table, means, stds))).shared_amplitude
    error = (stds**-2).sum() ** -0.5
    assert shared["median"] == pytest.approx(np.average(means, weights=stds**-2), abs=1e-3 * error)
    assert half_width(shared) == pytest.approx(0.99446 * error, rel=1e-3)
    assert shared["edges"] == []


@pytest.mark.parametrize(
    "catalog, bounds, depends",
    [
        (simulated_catalog(3, 30, 5, samples=5), MemoryBounds(), False),
        (simulated_catalog(3, 30, 5, samples=5), MemoryBounds((-1, 2), (0, 1)), True),
        (simulated_catalog(3, 4, 40, samples=5), MemoryBounds(), True),
        ([table(1, 0.001)] * 2, MemoryBounds(), True),
        ([table([-1, 1], 0.1)] * 30, MemoryBounds(), False),
    ],
    ids=["ample", "tight bounds", "few quiet events", "two loud events", "median between modes"],
)
def test_dependence_on_the_bounds(catalog, bounds, depends):
    assert robustness.prior_dependence(fit_memory(catalog, bounds))["depends_on_bounds"] is depends


def test_each_waveform_row_is_the_fit_with_that_model_swapped_in():
    catalog = simulated_catalog(4, 8, 2, samples=20)
    phenom = {"approximant": "IMRPhenomXPHM"}
    default = table(5, 1, label="C00:IMRPhenomXPHM", **phenom)
    taylor = [table(mean, 1, label="C00:IMRPhenomXPHM-SpinTaylor", **phenom) for mean in (-3, -4)]
    alternatives = {"SIM001": [default, taylor[0]], "SIM006": [taylor[1]]}
    fit = CatalogFit(Catalog(catalog, alternatives=alternatives), MemoryBounds(), seed=0)
    rows = robustness.waveform_dependence(fit.memory, fit.alternatives)
    assert [(row["model"], row["n_swapped"]) for row in rows] == [
        ("IMRPhenomXPHM", 1),
        ("IMRPhenomXPHM-SpinTaylor", 2),
    ]
    catalog[1], catalog[6] = taylor
    expected = fit_memory(catalog).summary
    for name in PARAMETERS:
        assert rows[1][name] == pytest.approx(expected[name])
