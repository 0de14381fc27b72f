import numpy as np
from astropy.cosmology import Planck15

from bilby_memory_hier.population.sampling_priors.cosmology import distances


def test_the_splines_follow_astropy_between_their_nodes():
    z, table = 10 ** np.random.default_rng(0).uniform(-5, 2, 50), distances("planck15")
    distance, above, below = (
        Planck15.luminosity_distance(z * f).value for f in (1, 1.0001, 0.9999)
    )
    volume = 4e-9 * np.pi * Planck15.differential_comoving_volume(z).value
    np.testing.assert_allclose(table.luminosity_distance(z), distance, rtol=1e-7)
    np.testing.assert_allclose(table.luminosity_slope(z), (above - below) / (2e-4 * z), rtol=1e-7)
    np.testing.assert_allclose(table.volume_slope(z), volume, rtol=1e-7)
    np.testing.assert_allclose(table.redshift(distance), z, rtol=1e-7)
