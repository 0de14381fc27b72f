import pickle

import bilby
import numpy as np
import pytest

from bilby_memory_hier import InputError, add_memory, rebuild_likelihood
from bilby_memory_hier.files.results.read import read_analyses
from tests.event import builders
from tests.event.builders import Run


def assert_stored_snrs(likelihood, rows, tolerance):
    names = [f"{d}_{kind}_snr" for d in ("H1", "L1") for kind in ("optimal", "matched_filter")]
    found = builders.with_snrs(rows.drop(columns=names), likelihood)
    np.testing.assert_allclose(found[names], rows[names], atol=tolerance)


def test_it_gives_the_stored_snrs_and_log_likelihood_with_calibration(data, tmp_path):
    run = Run.of(builders.likelihood(builders.interferometers(nodes=5)), builders.draw(nodes=5))
    path = run.save(tmp_path / "a.hdf5")
    rebuilt = pickle.loads(pickle.dumps(rebuild_likelihood(path, **data)))
    assert type(rebuilt) is bilby.gw.GravitationalWaveTransient
    assert_stored_snrs(rebuilt, run.posterior, 1e-8)
    for row in run.posterior.to_dict("records"):
        # In bilby's own conversion a derived column such as this would override tilt_1.
        found = rebuilt.log_likelihood(row | {"cos_tilt_1": 0.0})
        assert found == pytest.approx(run.likelihood.log_likelihood(row), abs=1e-6)
    builders.assert_columns(add_memory(run.posterior, rebuilt), run.expected)
    with pytest.raises(InputError, match=r"a\.hdf5: the rebuilt H1 optimal SNR"):
        rebuild_likelihood(path, **data | {"psd": dict.fromkeys(("H1", "L1"), data["psd"]["L1"])})


@pytest.mark.parametrize("name", ["result.hdf5", "pesummary.h5"])
def test_gw150914(gw150914, name):
    strain = dict.fromkeys(("H1", "L1"), gw150914 / "strain")
    rebuilt = rebuild_likelihood(gw150914 / name, strain=strain)
    (analysis,) = read_analyses(gw150914 / "result.hdf5")
    assert_stored_snrs(rebuilt, analysis.read(analysis.columns, np.arange(3)), 1e-5)
