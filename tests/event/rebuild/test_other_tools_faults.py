"""Inputs that have broken other tools."""

import json

import bilby
import numpy as np
import pandas as pd
import pytest

from bilby_memory_hier import InputError, add_memory, rebuild_likelihood
from bilby_memory_hier.core.amplitude import MEAN
from bilby_memory_hier.event.rebuild.config import read_config
from bilby_memory_hier.event.reweight import reweight_file
from bilby_memory_hier.files.detector.strain import Strain, write_gwosc_hdf5
from bilby_memory_hier.files.results.read import read_analyses
from tests.event import builders
from tests.event.builders import GPS, RATE, START, Run, assert_columns


def test_derived_columns_do_not_override_sampled_ones(run, data, tmp_path):
    rows = run.posterior
    posterior = rows.assign(
        mass_1_source=rows.mass_1 / 1.19,
        redshift=0.2,
        cos_tilt_1=np.cos(rows.tilt_1 + 0.02),
        cos_theta_jn=np.cos(rows.theta_jn - 0.02),
        chi_2=0.1,
        delta_phase=0.3,
        reference_frequency=50.0,
        minimum_frequency=35.0,
    )
    reweight_file(path := run.save(tmp_path / "result.hdf5", posterior), **data)
    assert_columns(path, run.expected)


@pytest.mark.parametrize("roll_off", [0.2, 0.4, 1.0])
def test_both_window_conventions_give_the_same_columns(data, tmp_path, monkeypatch, roll_off):
    likelihood = builders.likelihood(builders.interferometers(roll_off))
    right = Run.of(likelihood)
    with monkeypatch.context() as patch:
        patch.setenv("BILBY_INCORRECT_PSD_NORMALIZATION", "TRUE")
        old = Run.of(likelihood)
    ratio = (right.posterior.H1_optimal_snr / old.posterior.H1_optimal_snr) ** 2
    np.testing.assert_allclose(ratio, 1 - 5 / 4 * roll_off / 4, rtol=1e-3)
    for name, run, found in (("right", right, "not applied"), ("old", old, "PSD multiplied")):
        (outcome,) = reweight_file(path := run.save(tmp_path / f"{name}.hdf5"), **data)
        assert outcome.record["proof"]["window_factor"].startswith(found)
        assert outcome.record["settings"]["roll_off"] == roll_off
        assert_columns(path, right.expected)


@pytest.mark.parametrize("spelling", ["geocent", "geocenter"])
def test_a_nan_sky_position_is_derived_again(data, tmp_path, spelling):
    likelihood = builders.likelihood(reference_frame="H1L1")
    samples = builders.draw().assign(zenith=[1.0, 1.2, 2.0, 2.1], azimuth=[0.1, 2, 3, 5])
    sky = pd.DataFrame(map(likelihood.get_sky_frame_parameters, samples.to_dict("records")))
    run = Run.of(likelihood, samples.assign(**sky))
    posterior = run.posterior.assign(ra=np.nan, dec=np.nan)
    reweight_file(path := run.save(tmp_path / "a.hdf5", posterior, time_reference=spelling), **data)
    assert_columns(path, run.expected)


def test_a_nan_sky_position_that_cannot_be_derived_is_named(run, data, tmp_path):
    with pytest.raises(InputError, match="its ra is not a number"):
        reweight_file(run.save(tmp_path / "a.hdf5", run.posterior.assign(ra=np.nan)), **data)


def test_a_detector_frame_with_only_ra_and_dec(run, data, tmp_path):
    reweight_file(path := run.save(tmp_path / "a.hdf5", reference_frame="H1L1"), **data)
    assert_columns(path, run.expected)


@pytest.mark.parametrize("name", ["a.json", "a.json.gz", "a.hdf5"])
@pytest.mark.parametrize("kind", [bilby.core.result.Result, bilby.gw.result.CBCResult])
def test_each_kind_of_result_still_opens_in_bilby(run, data, tmp_path, name, kind):
    reweight_file(path := run.save(tmp_path / name, kind=kind), **data)
    opened = kind.from_hdf5(str(path)) if name == "a.hdf5" else kind.from_json(str(path))
    assert_columns(opened.posterior, run.expected)
    assert json.loads(opened.meta_data["bilby_memory_hier"])["format_version"] == 2


def test_a_prior_from_a_missing_module_is_never_imported(run, data, tmp_path):
    path = run.save(tmp_path / "a.json")
    path.write_text(path.read_text().replace("bilby.core.prior.analytical", "not_installed.priors"))
    reweight_file(path, **data)
    assert_columns(path, run.expected)
    assert read_analyses(path)[0].priors["ra"].startswith("not_installed.priors.Uniform(")


def approximate_likelihood(kind):
    source, likelihoods = bilby.gw.source, bilby.gw.likelihood
    if kind == "relative binning":
        waveforms = builders.generator(source=source.lal_binary_black_hole_relative_binning)
        return likelihoods.RelativeBinningGravitationalWaveTransient(
            builders.interferometers(), waveforms, dict(builders.TRUTH), epsilon=0.025
        )
    waveforms = builders.generator(source=source.binary_black_hole_frequency_sequence)
    del waveforms.waveform_arguments["minimum_frequency"]
    return likelihoods.MBGravitationalWaveTransient(
        builders.interferometers(),
        waveforms,
        reference_chirp_mass=25,
        highest_mode=4,
        time_offset=2.1,
        delta_f_end=53,
    )


@pytest.mark.parametrize("kind", ["relative binning", "multiband"])
def test_an_approximate_likelihood_uses_the_full_grid(run, data, tmp_path, kind):
    likelihood = approximate_likelihood(kind)
    assert {"frequency_bin_edges", "frequencies"} & {
        *likelihood.waveform_generator.waveform_arguments
    }
    approximate = Run.of(likelihood)
    (outcome,) = reweight_file(path := approximate.save(tmp_path / "a.hdf5"), **data)
    assert outcome.record["proof"]["proven"]
    assert_columns(path, run.expected)
    assert_columns(add_memory(approximate.posterior, likelihood), run.expected)


def test_an_roq_result_uses_the_full_grid(run, data, tmp_path):
    nodes = np.geomspace(20, 512, 30)
    arguments = dict(
        waveform_approximant="IMRPhenomXPHM",
        reference_frequency=20.0,
        frequency_nodes=nodes,
        linear_indices=np.arange(30),
        quadratic_indices=np.arange(10),
    )
    source = bilby.gw.source.binary_black_hole_roq
    path = tmp_path / "a.hdf5"
    run.save(path, frequency_domain_source_model=source, waveform_arguments=arguments)
    reweight_file(path, **data)
    assert_columns(path, run.expected)


def test_a_maximum_frequency_off_the_grid(data, tmp_path):
    detectors = builders.interferometers(band=(20.1, 486.4), nodes=5)
    likelihood = builders.likelihood(detectors, builders.generator(maximum_frequency=486.4))
    run = Run.of(likelihood, builders.draw(nodes=5))
    path = run.save(tmp_path / "a.hdf5")
    (outcome,) = reweight_file(path, minimum_frequency=20.1, maximum_frequency=486.4, **data)
    assert outcome.record["settings"]["detectors"]["H1"]["maximum_frequency"] == 486.25
    assert_columns(path, run.expected)


@pytest.mark.parametrize("name", ["a.json", "a.hdf5"])
def test_a_log_likelihood_of_none(run, data, tmp_path, name):
    posterior = run.posterior.assign(log_likelihood=None)
    reweight_file(path := run.save(tmp_path / name, posterior), **data)
    assert_columns(path, run.expected)
    without_snrs = run.save(tmp_path / name, builders.draw().assign(log_likelihood=None))
    with pytest.raises(InputError, match="nothing to prove"):
        reweight_file(without_snrs, **data)


def test_a_segment_that_spans_two_files(run, result, data, tmp_path):
    values = builders.raw_strain("H1").values
    halves = [tmp_path / f"H-H1_A-{GPS}-22.hdf5", tmp_path / f"H-H1_A-{GPS + 22}-10.hdf5"]
    write_gwosc_hdf5(halves[0], "H1", Strain(values[: 22 * RATE], GPS, RATE))
    write_gwosc_hdf5(halves[1], "H1", Strain(values[22 * RATE :], GPS + 22, RATE))
    with pytest.raises(InputError, match="H1 strain .* does not cover"):
        reweight_file(result, psd=data["psd"], strain=data["strain"] | {"H1": halves[0]})
    for given in (halves[::-1], f"{halves[0]},{halves[1]}", tmp_path / "H-*.hdf5", tmp_path):
        reweight_file(
            result, overwrite=True, psd=data["psd"], strain=data["strain"] | {"H1": given}
        )
        assert_columns(result, run.expected)


@pytest.mark.parametrize("first", [0, 1])
def test_a_script_that_labelled_its_data_with_a_time_between_samples(data, tmp_path, first):
    index = round((START - GPS) * RATE) + first
    run = Run.of(
        builders.likelihood(builders.interferometers(start=START + 0.4 / RATE, first=index))
    )
    reweight_file(path := run.save(tmp_path / "a.hdf5"), **data)
    assert_columns(path, run.expected)


def test_a_start_between_samples_keeps_each_samples_true_time(run, data, tmp_path):
    reweight_file(path := run.save(tmp_path / "a.hdf5", start_time=START + 0.4 / RATE), **data)
    assert_columns(path, run.expected)


def test_recalib_index_needs_its_curves(data, tmp_path):
    priors = bilby.core.prior.PriorDict()
    for name in builders.NAMES:
        spline = bilby.gw.prior.CalibrationPriorDict.constant_uncertainty_spline
        priors.update(spline(0.1, 0.1, 20, 512, 4, name))
    curves = {name: str(tmp_path / f"{name}.h5") for name in builders.NAMES}
    likelihood = builders.likelihood(
        builders.interferometers(nodes=4),
        priors=priors,
        calibration_marginalization=True,
        calibration_lookup_table=curves,
        number_of_response_curves=9,
    )
    run = Run.of(likelihood, builders.draw().assign(recalib_index=[8, 0, 3, 3]))
    path = run.save(tmp_path / "a.hdf5")
    with pytest.raises(InputError, match="recalib_index.*--calibration H1=PATH"):
        reweight_file(path, **data)
    assert MEAN not in read_analyses(path)[0].columns
    rebuilt = rebuild_likelihood(path, calibration=curves, **data)
    found = builders.with_snrs(run.posterior, rebuilt)
    np.testing.assert_allclose(found, run.posterior, rtol=1e-7)
    reweight_file(path, calibration=curves, **data)
    assert_columns(path, run.expected)
    assert_columns(add_memory(run.posterior, likelihood), run.expected)


def test_an_unset_list_survives_bilbys_conversion_from_hdf5_to_json(run, tmp_path):
    result = run.result()
    result.meta_data["command_line_args"] = {"mode_array": [None]}
    result.save_to_file(str(tmp_path / "a.hdf5"))
    bilby.read_in_result(str(tmp_path / "a.hdf5")).save_to_file(str(tmp_path / "a.json"))
    (converted,) = read_analyses(tmp_path / "a.json")
    assert "mode_array" in converted.config
    assert read_config(converted).modes("mode_array") is None
