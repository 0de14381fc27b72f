"""Runs as the releases made them: on 16 kHz strain, by bilby_pipe and by parallel_bilby."""

import json
import pickle

import numpy as np
import pytest
import scipy.signal

from bilby_memory_hier.event.rebuild.conditioning import decimation_gain
from bilby_memory_hier.event.rebuilt import StrainNeed, strain_needs
from bilby_memory_hier.event.reweight import reweight_file
from bilby_memory_hier.files.detector.strain import Strain, write_gwosc_hdf5
from bilby_memory_hier.files.results.read import read_analyses
from tests.event import builders
from tests.event.builders import GPS, NAMES, START, assert_columns, summary_label

pytestmark = pytest.mark.filterwarnings("ignore:TimeSeries.crop", "ignore:invalid escape")


@pytest.fixture(scope="module")
def two_rates(tmp_path_factory):
    """The detectors' own strain, and the open data that GWOSC would make of it."""
    folder, files = tmp_path_factory.mktemp("strain"), {16384: {}, 4096: {}}
    for name in NAMES:
        low = builders.raw_strain(name).values
        full = scipy.signal.resample(low, 16 * len(low))
        full += np.random.default_rng(0).normal(0, 5e-22, len(full))
        for rate, values in ((16384, full), (4096, scipy.signal.decimate(full, 4))):
            files[rate][name] = folder / f"{name[0]}-{name}_{rate}-{GPS}-32.hdf5"
            write_gwosc_hdf5(files[rate][name], name, Strain(values, GPS, rate))
    return files


def listed(paths):
    return "{" + ", ".join(f"{name}: {path}" for name, path in paths.items()) + "}"


def test_the_gain_is_that_of_scipys_decimate():
    pulse = np.zeros(16384)
    pulse[8192] = 4
    found = abs(np.fft.rfft(scipy.signal.decimate(pulse, 4)))[:1500]
    np.testing.assert_allclose(decimation_gain(np.arange(1500.0)), found, rtol=1e-5)


@pytest.mark.parametrize("event", ["GW250114_082203", "GW230606_004305"])
def test_a_real_configuration_on_16_khz_is_proven_from_4_khz(
    real_data, surrogate, two_rates, tmp_path, monkeypatch, event
):
    """The release's settings, with the simulated data and the surrogate that is at hand."""
    entry = json.loads((real_data / "release-configs.json").read_text())[event]
    config = entry["config_file"]["config"] | {
        "trigger-time": str(START + 2.0003),
        "waveform-approximant": "NRSur7dq2",
    }
    shaping = (
        "trigger-time waveform-approximant duration post-trigger-duration sampling-frequency "
        "minimum-frequency maximum-frequency reference-frequency tukey-roll-off resampling-method "
        "waveform-generator catch-waveform-errors pn-amplitude-order"
    )
    settings = {key.replace("-", "_"): config[key] for key in shaping.split() if key in config}
    run, _ = builders.pipe_run(
        tmp_path, monkeypatch, data_dict=listed(two_rates[16384]), **settings
    )
    label = summary_label(run.posterior, {"config": config})
    path = builders.write_summary(tmp_path / "a.h5", {entry["label"]: label})
    (outcome,) = reweight_file(path, strain=two_rates[4096])
    assert outcome.record["settings"]["guessed"]["undo_decimation"]
    assert outcome.record["ringdown"] == "in the model"
    assert max(outcome.record["proof"]["largest_errors"].values()) < 0.003
    assert_columns(path, run.expected, 0.01)

    h1, l1 = strain_needs(read_analyses(path)[0])
    span = (START + 2.0003 - 6, START + 2.0003 + 2)
    assert l1 == StrainNeed("L1", "L1:GDS-CALIB_STRAIN_CLEAN_AR", *span, 4096)
    assert h1.is_glitch_subtracted == (event == "GW230606_004305")


def test_a_psd_that_was_estimated_at_16_khz(two_rates, tmp_path, monkeypatch):
    settings = dict(data_dict=listed(two_rates[16384]), psd_dict=None, psd_length=4)
    run, dump = builders.pipe_run(tmp_path, monkeypatch, **settings)
    dump.unlink()
    reweight_file(path := run.save(tmp_path / "a.hdf5"), strain=two_rates[4096])
    assert_columns(path, run.expected, 0.01)
    need = strain_needs(read_analyses(path)[0])[0]
    assert (need.start, need.end) == pytest.approx((START - 16, START + 4), abs=1e-3, rel=0)


def test_parallel_bilbys_dump(tmp_path, monkeypatch):
    """It is a dict, where bilby_pipe's is an object."""
    run, dump = builders.pipe_run(tmp_path, monkeypatch)
    likelihood = run.likelihood
    content = dict(
        waveform_generator=likelihood.waveform_generator, ifo_list=likelihood.interferometers
    )
    dump.write_bytes(pickle.dumps(content | {"meta_data": run.meta_data}))
    (outcome,) = reweight_file(path := run.save(tmp_path / "a.hdf5"))
    assert outcome.record["sources"]["H1"]["strain"] == str(dump)
    assert_columns(path, run.expected)
