import pickle

import bilby
import numpy as np
import pandas as pd
import pytest

from bilby_memory_hier import InputError, add_memory
from bilby_memory_hier.core.amplitude import MEAN
from bilby_memory_hier.event.compute.samples import EXTRINSIC
from bilby_memory_hier.event.reweight import reweight_file
from bilby_memory_hier.files.detector.strain import Strain, write_gwosc_hdf5
from bilby_memory_hier.files.results.read import read_analyses
from tests.event import builders
from tests.event.builders import GPS, RATE, TRUTH, Run, assert_columns

pytestmark = pytest.mark.filterwarnings("ignore:TimeSeries.crop", "ignore:invalid escape")

INJECTION = {**TRUTH, "luminosity_distance": 1500.0}
PIPE_SETTINGS = {
    "plain": {},
    "gwpy resampling": {"resampling_method": "gwpy", "tukey_roll_off": 0.4},
    "estimated PSD": {"psd_dict": None, "psd_length": 4},
    "time slide": {"timeslide_dict": "{H1: 0, L1: 3}"},
    "gating": {"segment_auto_gating_configuration": "{threshold: 3.5, tzero: 0.05, tpad: 0.05}"},
    "injection": {"injection": True, "injection_dict": INJECTION},
    "zero noise": {"injection": True, "injection_dict": INJECTION, "zero_noise": True},
    "waveform arguments": {
        "waveform_arguments_dict": "{PhenomXPrecVersion: 104}",
        "mode_array": "[[2, 2], [2, -2], [3, 3], [3, -3]]",
    },
}


@pytest.mark.parametrize("name", PIPE_SETTINGS)
def test_a_pipe_run_from_its_dump_and_from_its_files(tmp_path, monkeypatch, name):
    run, dump = builders.pipe_run(tmp_path, monkeypatch, **PIPE_SETTINGS[name])
    (folder := tmp_path / "out" / "result").mkdir()
    path = run.save(folder / "result.hdf5")
    (outcome,) = reweight_file(path)
    assert outcome.record["sources"]["L1"] == {"psd": str(dump), "strain": str(dump)}
    assert_columns(path, run.expected)
    dump.unlink()
    reweight_file(path, overwrite=True)
    assert_columns(path, run.expected)


def test_gaussian_noise_needs_the_dump_which_one_detector_may_share(tmp_path, monkeypatch):
    both, dump = builders.pipe_run(
        tmp_path, monkeypatch, gaussian_noise=True, n_simulation=1, generation_seed=1
    )
    likelihood = builders.likelihood(
        both.likelihood.interferometers[1:], both.likelihood.waveform_generator
    )
    run = Run.of(likelihood, **both.meta_data)
    (outcome,) = reweight_file(path := run.save(tmp_path / "L1.hdf5"))
    assert list(outcome.record["sources"]) == ["L1"]
    assert_columns(path, run.expected)
    dump.unlink()
    with pytest.raises(InputError, match="simulated Gaussian noise"):
        reweight_file(path, overwrite=True)


def test_options_are_used_and_then_nothing_else(tmp_path, monkeypatch):
    run, dump = builders.pipe_run(tmp_path, monkeypatch)
    path, files = run.save(tmp_path / "result.hdf5"), builders.write_data(tmp_path, 2 * RATE)
    with pytest.raises(InputError, match="--strain gives no strain for L1"):
        reweight_file(path, strain={"H1": files["strain"]["H1"]})
    with pytest.raises(InputError, match="missing.txt does not exist"):
        reweight_file(path, psd=files["psd"] | {"L1": tmp_path / "missing.txt"})
    with pytest.raises(InputError, match="fixes the roll-off and the band"):
        reweight_file(path, roll_off=0.3)
    dump.write_bytes(dump.read_bytes()[:5000])
    with pytest.raises(InputError, match="data_dump.pickle is truncated"):
        reweight_file(path)
    reweight_file(path, **files)
    assert_columns(path, run.expected)


@pytest.mark.parametrize("pickler", ["bilby", "pickle"])
def test_a_script_with_pickled_interferometers(tmp_path, pickler):
    detectors = bilby.gw.detector.InterferometerList(["ET"])
    bilby.core.utils.random.seed(3)
    detectors.set_strain_data_from_power_spectral_densities(RATE, 4, builders.START)
    detectors[0].strain_data.notch_list = [(45.0, 55.0)]
    if pickler == "bilby":
        detectors.to_pickle(str(tmp_path), "data")
    else:
        (tmp_path / "data.pkl").write_bytes(pickle.dumps(list(detectors), protocol=5))
    (dump,) = tmp_path.glob("*.pkl")
    run = Run.of(builders.likelihood(detectors), data_dump=f"/moved/away/{dump.name}")
    reweight_file(path := run.save(tmp_path / "result.json"))
    assert_columns(path, run.expected)


@pytest.mark.parametrize("noise", ["zero_noise", "power_spectral_densities"])
def test_a_scripts_injection(tmp_path, noise):
    detectors = bilby.gw.detector.InterferometerList(["H1", "V1"])
    getattr(detectors, f"set_strain_data_from_{noise}")(RATE, 4, builders.START)
    detectors.inject_signal(dict(TRUTH), waveform_generator=builders.generator())
    run = Run.of(builders.likelihood(detectors))
    path = run.save(tmp_path / "result.hdf5")
    if noise == "zero_noise":
        reweight_file(path)
        assert_columns(path, run.expected)
    else:
        with pytest.raises(InputError, match="Simulated noise .* --data-dump"):
            reweight_file(path)


def test_an_injection_with_memory_is_found_at_its_amplitude(tmp_path, monkeypatch):
    run, dump = builders.pipe_run(
        tmp_path,
        monkeypatch,
        zero_noise=True,
        injection=True,
        injection_dict={**TRUTH, "memory_amplitude": -7.0},
        injection_frequency_domain_source_model="bilby_memory_hier.binary_black_hole_with_memory",
    )
    dump.unlink()
    truth = Run.of(run.likelihood, pd.DataFrame([TRUTH]), **run.meta_data)
    reweight_file(path := truth.save(tmp_path / "result.hdf5"))
    assert read_analyses(path)[0].read([MEAN])[MEAN][0] == pytest.approx(-7, abs=1e-6)


def test_a_run_that_sampled_the_amplitude_is_refused(run, data, tmp_path):
    path = run.save(tmp_path / "result.hdf5", run.posterior.assign(memory_amplitude=[0, 1, 2, 3]))
    with pytest.raises(InputError, match="sampled with memory"):
        reweight_file(path, **data)


def test_given_strain_may_hold_the_injection_or_not(run, data, tmp_path):
    detectors = builders.interferometers()
    detectors.inject_signal(INJECTION, waveform_generator=builders.generator())
    added = Run.of(builders.likelihood(detectors))
    for name, each in (("added", added), ("held", run)):
        path = each.save(tmp_path / f"{name}.hdf5", interferometers=detectors.meta_data)
        (outcome,) = reweight_file(path, **data)
        assert outcome.record["settings"]["guessed"]["add_injection"] == (name == "added")
        assert_columns(path, each.expected)


def test_gwsignals_generator_is_rebuilt_with_its_flags(data, tmp_path):
    waveforms = bilby.gw.waveform_generator.GWSignalWaveformGenerator(
        spinning=False,
        duration=4,
        sampling_frequency=RATE,
        waveform_arguments=builders.ARGUMENTS | {"waveform_approximant": "IMRPhenomXHM"},
    )
    samples = builders.draw(2).drop(columns=["a_1", "a_2", "tilt_1", "tilt_2", "phi_12", "phi_jl"])
    run = Run.of(builders.likelihood(waveforms=waveforms), samples)
    reweight_file(path := run.save(tmp_path / "result.hdf5"), **data)
    assert_columns(path, run.expected, 1e-4)


@pytest.mark.parametrize("spins", [{}, {"a_1": [0.5, 0, 0.3, 0.2], "a_2": 0.4}])
def test_an_aligned_spin_posterior_with_only_its_sampled_columns(data, tmp_path, spins):
    likelihood = builders.likelihood()
    samples = builders.draw()[["luminosity_distance", "theta_jn", "phase", *EXTRINSIC]].assign(
        chirp_mass=30.8, mass_ratio=0.7, chi_1=[0.3, 0, -0.2, 0.1], chi_2=-0.1, **spins
    )
    run = Run.of(likelihood, samples)
    reweight_file(path := run.save(tmp_path / "result.hdf5"), **data)
    assert_columns(path, run.expected, 1e-4)
    assert_columns(add_memory(samples, likelihood), run.expected, 1e-4)


def test_merged_results(run, data, tmp_path):
    other = Run.of(run.likelihood, builders.draw(3, seed=5))
    merged = bilby.core.result.ResultList([run.result(), other.result()]).combine()
    merged.save_to_file(str(path := tmp_path / "merged.hdf5"))
    reweight_file(path, **data)
    assert_columns(path, pd.concat([run.expected, other.expected]))


def test_the_third_observing_runs_waveform_is_found(data, tmp_path):
    waveforms = builders.generator(PhenomXHMReleaseVersion=122019)
    run = Run.of(builders.likelihood(waveforms=waveforms))
    path = run.save(tmp_path / "result.hdf5", waveform_arguments=builders.ARGUMENTS)
    (outcome,) = reweight_file(path, **data)
    assert outcome.record["settings"]["guessed"]["PhenomXHMReleaseVersion"] == 122019
    assert_columns(path, run.expected)


def test_options_give_what_a_script_does_not_record(data, tmp_path):
    run = Run.of(builders.likelihood(builders.interferometers(roll_off=0.7, band=(33, 200))))
    path = run.save(tmp_path / "result.hdf5")
    with pytest.raises(InputError, match="does not record the H1 PSD"):
        reweight_file(path, strain=data["strain"])
    with pytest.raises(InputError, match="optimal SNR"):
        reweight_file(path, **data)
    reweight_file(path, roll_off=0.7, minimum_frequency=33, maximum_frequency=200, **data)
    assert_columns(path, run.expected)


def changed_data(data, folder, psd_scale=1.0, shift=0, gain=1.0):
    """The data, with only L1's changed."""
    files = {"psd": folder / "psd.txt", "strain": folder / "strain.hdf5"}
    np.savetxt(files["psd"], builders.psd_table("L1") * [1, psd_scale])
    values = gain * np.roll(builders.raw_strain("L1").values, shift)
    write_gwosc_hdf5(files["strain"], "L1", Strain(values, GPS, RATE))
    return {key: data[key] | {"L1": files[key]} for key in data}


@pytest.mark.parametrize(
    "change, blamed",
    [
        ({"psd_scale": 1.02}, "So the PSD looks wrong"),
        ({"psd_scale": 0.9375}, "So the PSD looks wrong"),
        ({"shift": 1}, "so the strain differs"),
        ({"gain": 1.02}, "so the strain differs"),
    ],
)
def test_a_mismatch_names_the_detector_and_the_cause(result, data, tmp_path, change, blamed):
    before = result.read_bytes()
    with pytest.raises(InputError, match=f"rebuilt L1 .*{blamed}") as caught:
        reweight_file(result, **changed_data(data, tmp_path, **change))
    assert "H1" not in str(caught.value)
    assert result.read_bytes() == before and not list(tmp_path.glob(".*"))


def test_what_the_tolerances_let_through_hardly_moves_the_columns(run, result, data, tmp_path):
    (outcome,) = reweight_file(result, **changed_data(data, tmp_path, psd_scale=1.008))
    assert outcome.record["proof"]["largest_errors"]["L1 optimal SNR"] > 0.01
    assert_columns(result, run.expected, 0.01)


def test_a_mismatch_is_recorded_if_allowed(result, data, tmp_path):
    (outcome,) = reweight_file(result, allow_unproven=True, **changed_data(data, tmp_path, shift=9))
    assert outcome.record["proof"]["proven"] is False
    assert outcome.record["proof"]["rows_missed"] == 4


def test_every_row_is_proven_and_not_only_the_first_few(data, tmp_path):
    run = Run.of(samples=builders.draw(24))
    run.posterior.loc[1, "H1_optimal_snr"] *= 1.1
    with pytest.raises(InputError, match=r"H1 optimal SNR .*\(1 of 24 samples miss"):
        reweight_file(run.save(tmp_path / "result.hdf5"), **data)


@pytest.mark.parametrize("method", ["log_likelihood_ratio", "log_likelihood"])
def test_without_snrs_the_log_likelihood_is_the_proof(run, data, tmp_path, method):
    samples = builders.draw()
    values = [getattr(run.likelihood, method)(row) for row in samples.to_dict("records")]
    path = run.save(tmp_path / "result.hdf5", samples.assign(log_likelihood=values))
    with pytest.raises(InputError, match="network log likelihood"):
        reweight_file(path, **changed_data(data, tmp_path, shift=3))
    (outcome,) = reweight_file(path, **data)
    assert outcome.record["proof"]["proven"]
    assert_columns(path, run.expected)


def test_with_nothing_to_prove_against_the_default_is_to_refuse(run, data, tmp_path):
    posterior = builders.draw().assign(log_likelihood=100.0)
    path = run.save(tmp_path / "result.hdf5", posterior, distance_marginalization=True)
    with pytest.raises(InputError, match="nothing to prove .* --allow-unproven"):
        reweight_file(path, **data)
    (outcome,) = reweight_file(path, allow_unproven=True, **data)
    assert outcome.record["proof"]["proven"] is False
    assert_columns(path, run.expected)


def test_a_constant_marginalised_distance_is_refused_whatever_the_flag(run, data, tmp_path):
    posterior = builders.draw().assign(luminosity_distance=2000.0)
    path = run.save(tmp_path / "result.hdf5", posterior, distance_marginalization=True)
    with pytest.raises(InputError, match="distance was marginalised and never drawn back"):
        reweight_file(path, allow_unproven=True, **data)


@pytest.mark.parametrize(
    "recorded, message",
    [
        ({"waveform_arguments": {"waveform_approximant": "NoSuchModel"}}, "NoSuchModel"),
        ({"frequency_domain_source_model": builders.draw}, "builders.draw is not one of bilby's"),
        ({"frequency_domain_source_model": bilby.gw.source.lal_binary_neutron_star}, "lambda_1"),
        ({"waveform_generator_class": Run}, "Run is not one of bilby's"),
        ({"duration": None}, "neither a likelihood nor a configuration"),
        ({"waveform_arguments": {"reference_frequency": "low"}}, "arguments cannot be used"),
        ({"duration": 1e6}, "must have between 1 and"),
    ],
)
def test_unsupported_runs_are_refused_by_name(run, data, tmp_path, recorded, message):
    with pytest.raises(InputError, match=message):
        reweight_file(run.save(tmp_path / "result.hdf5", **recorded), **data)


@pytest.mark.parametrize(
    "entry, setting, message",
    [
        ("command_line_args", {"likelihood_type": "mine.StudentT"}, "likelihood mine.StudentT is"),
        ("command_line_args", {"likelihood_type": "zero"}, "samples are the prior's"),
        ("reweighting_configuration", {"waveform-generator": "mine.Late"}, "generator mine.Late"),
    ],
)
def test_a_configuration_that_the_snrs_cannot_show(run, data, tmp_path, entry, setting, message):
    path = Run(run.likelihood, run.posterior, {entry: setting}).save(tmp_path / "a.hdf5")
    with pytest.raises(InputError, match=message):
        reweight_file(path, **data)
