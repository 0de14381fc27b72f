import numpy as np

from bilby_memory_hier import fit_memory
from bilby_memory_hier.core.quadrature.posterior import PARAMETERS
from bilby_memory_hier.population.checks.monte_carlo_error import event_variances
from tests.population.memory_catalogs import simulated_catalog


def test_the_error_is_the_scatter_of_fits_to_fresh_samples():
    repeats, samples = 120, 150
    pool = simulated_catalog(0, 15, 2, samples=repeats * samples, right_sign=0.85, blur=0.4)
    fits = [fit_memory([event.iloc[start::repeats] for event in pool]) for start in range(repeats)]
    values = [[list(fit.summary[name].values()) for name in PARAMETERS] for fit in fits]
    predicted = np.mean([event_variances(fit).sum(0) for fit in fits[:12]], 0)
    # The scatter of 120 fits is itself known to 6.5%.
    np.testing.assert_allclose(np.sqrt(predicted), np.std(values, axis=0, ddof=1), rtol=0.2)


def test_the_event_with_few_samples_is_blamed():
    catalog = simulated_catalog(1, 12, 2, samples=2000, spread=0, blur=0.5)
    catalog[4] = catalog[4].iloc[:10]
    fit = fit_memory(catalog)
    shares = event_variances(fit).sum(axis=(1, 2))
    assert shares[4] > 0.8 * shares.sum()
