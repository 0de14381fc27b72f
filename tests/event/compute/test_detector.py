import numpy as np
import pytest
import scipy.interpolate

from bilby_memory_hier.core.errors import InputError
from bilby_memory_hier.event.compute.calibration import lalinference_spline, model_calibration
from bilby_memory_hier.event.compute.detector import Detector, empty_interferometer
from tests.event import builders


@pytest.mark.parametrize("seed", range(6))
def test_response_and_products_are_bilbys(seed):
    rng = np.random.default_rng(seed)
    nodes, band = int(rng.integers(4, 13)), (rng.uniform(12, 40), rng.uniform(200, 512))
    (theirs,) = builders.interferometers(band=band, nodes=nodes, names=["L1"])
    if seed % 2:
        theirs.strain_data.notch_list = [(59.0, 61.0)]
        theirs.reference_time = builders.START - 1000
    row = builders.draw(1, seed, nodes).iloc[0].to_dict()
    row.update(ra=rng.uniform(0, 6), dec=rng.uniform(-1.5, 1.5), psi=rng.uniform(0, 3))
    shape = (3, 2, len(theirs.frequency_array))
    noise = 1e-23 * (rng.normal(size=shape) + 1j * rng.normal(size=shape))
    waves = [dict(plus=plus, cross=cross) for plus, cross in noise]

    ours = Detector(theirs, model_calibration(theirs, list(row)))
    waveform, memory, known = (theirs.get_detector_response(wave, row) for wave in waves)
    (whitened,) = ours.whitened(row, waves[0])
    np.testing.assert_allclose(
        whitened / ours.whitening, waveform[theirs.frequency_mask], rtol=1e-10
    )
    expected = [
        theirs.optimal_snr_squared(waveform).real,
        theirs.inner_product(waveform).real,
        theirs.inner_product(waveform).imag,
        theirs.optimal_snr_squared(memory).real,
        theirs.inner_product(memory).real,
        theirs.template_template_inner_product(memory, waveform + known).real,
        theirs.inner_product(known).real,
        theirs.template_template_inner_product(known, waveform + known / 2).real,
    ]
    found = ours.overlaps(ours.project(row, waves[0], [waves[1:]]))
    np.testing.assert_allclose(found, expected, rtol=1e-8)


def test_lalinference_spline_is_natural_in_log_frequency():
    rng = np.random.default_rng(0)
    nodes, grid = np.geomspace(20, 448, 5), np.linspace(20, 448, 50)
    values = rng.normal(0, 0.1, (2, 5))
    spline = lalinference_spline("H1_spcal_", 5, (20, 448), grid)
    amplitude, phase = (
        scipy.interpolate.make_interp_spline(np.log(nodes), row, bc_type="natural")(np.log(grid))
        for row in values
    )
    found = spline.factor(dict(zip(spline.columns, values.ravel(), strict=True)))
    np.testing.assert_allclose(found, (1 + amplitude) * (2 + 1j * phase) / (2 - 1j * phase))


@pytest.mark.parametrize("name", ["Z9", "../detectors/H1"])
def test_a_detector_must_be_one_of_bilbys(name):
    with pytest.raises(InputError, match="bilby knows no detector"):
        empty_interferometer(name)
