import json
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import bilby
import numpy as np
import pandas as pd
import pytest

from bilby_memory_hier import InputError, add_memory
from bilby_memory_hier.core.amplitude import COLUMNS, LOG_WEIGHT, MEAN, STD
from bilby_memory_hier.event.reweight import reweight_file
from tests.event import builders
from tests.event.builders import assert_columns, brute_force


def priors():
    time = builders.TRUTH["geocent_time"]
    return bilby.core.prior.PriorDict(
        dict(
            geocent_time=bilby.core.prior.Uniform(time - 0.1, time + 0.1),
            phase=bilby.core.prior.Uniform(0, 2 * np.pi),
        )
    )


def test_a_frame_with_calibration_agrees_with_brute_force():
    likelihood = builders.likelihood(builders.interferometers(nodes=11))
    samples = builders.draw(nodes=11).set_axis([7, 3, 3, 5])
    before = samples.copy()
    found = add_memory(samples, likelihood)
    assert_columns(found, brute_force(samples, likelihood), 1e-9)
    mean, std = found[MEAN], found[STD]
    np.testing.assert_allclose(
        found[LOG_WEIGHT], mean**2 / (2 * std**2) - np.log(2 * np.pi / std**2) / 2
    )
    pd.testing.assert_frame_equal(samples, before)
    pd.testing.assert_frame_equal(found.drop(columns=builders.WRITTEN), before)
    assert found.attrs["record"]["proof"]["proven"] is None


def test_a_result_is_copied_and_bilby_can_save_it(run, tmp_path):
    original = run.result()
    found = add_memory(original, run.likelihood)
    assert type(found) is type(original)
    assert MEAN not in original.posterior and "bilby_memory_hier" not in original.meta_data
    assert json.loads(found.meta_data["bilby_memory_hier"])["proof"]["proven"] is True
    found.save_to_file(str(tmp_path / "copy.hdf5"))
    assert_columns(tmp_path / "copy.hdf5", run.expected)


def test_a_marginalised_likelihood_gives_the_same_and_is_unchanged(run):
    likelihood = builders.likelihood(
        priors=priors(),
        time_marginalization=True,
        phase_marginalization=True,
        reference_frame="H1L1",
    )
    before = pickle.dumps(likelihood)
    assert_columns(add_memory(run.posterior.assign(time_jitter=4e-4), likelihood), run.expected)
    assert pickle.dumps(likelihood) == before


@pytest.mark.parametrize("column, value", [("geocent_time", builders.START), ("phase", 0.0)])
def test_placeholders_are_not_samples(run, column, value):
    likelihood = builders.likelihood(
        priors=priors(), time_marginalization=True, phase_marginalization=True
    )
    with pytest.raises(InputError, match=f"never drawn back.*{column}"):
        add_memory(run.posterior.assign(**{column: value}), likelihood)


@pytest.mark.parametrize("name, column", [("distance", "luminosity_distance"), ("phase", "phase")])
def test_placeholders_are_known_by_the_results_own_record(run, name, column):
    samples = builders.draw().assign(**{column: 3000.0 if name == "distance" else 0.0})
    with pytest.raises(InputError, match=f"never drawn back.*{column}"):
        add_memory(run.result(samples, **{f"{name}_marginalization": True}), run.likelihood)


def test_a_detector_or_a_calibration_is_never_left_out_silently(run):
    alone = builders.likelihood(builders.interferometers(names=["H1"]))
    curves = builders.draw(5).assign(recalib_index=range(5))
    for samples, likelihood, message in [
        (run.posterior, alone, "used H1, L1, and this likelihood has H1."),
        (run.result(builders.draw()), alone, "used H1, L1, and this likelihood has H1."),
        (builders.with_snrs(builders.draw(), alone), run.likelihood, "used H1, and"),
        (builders.draw(nodes=4), run.likelihood, "have a calibration for H1"),
        (builders.draw().assign(recalib_index=3), run.likelihood, "have a calibration for H1"),
        (
            run.result(curves, calibration_marginalization=True),
            run.likelihood,
            "have a calibration",
        ),
    ]:
        with pytest.raises(InputError, match=message):
            add_memory(samples, likelihood)
    found = add_memory(run.posterior, alone, allow_unproven=True)
    assert_columns(found, brute_force(run.posterior, alone))
    assert found.attrs["proven"] is False


def test_sampled_parameters_alone_are_enough(run):
    likelihood = builders.likelihood(reference_frame="H1L1", time_reference="L1")
    rng = np.random.default_rng(1)
    sampled = bilby.gw.conversion.generate_mass_parameters(builders.draw())
    sampled = sampled.assign(zenith=rng.uniform(1, 2, 4), azimuth=rng.uniform(0, 6, 4))
    sampled = sampled.assign(L1_time=sampled.geocent_time, cos_theta_jn=np.cos(sampled.theta_jn))
    sky = [likelihood.get_sky_frame_parameters(row) for row in sampled.to_dict("records")]
    derived = ["mass_1", "mass_2", "total_mass", "ra", "dec", "geocent_time", "theta_jn"]
    sampled = sampled.drop(columns=derived)
    expected = brute_force(sampled.assign(**pd.DataFrame(sky)), likelihood)
    assert_columns(add_memory(sampled, likelihood), expected)


def test_the_users_own_conversion_is_applied(run):
    def conversion(row):
        return {**row, "mass_1": float(row["heavier"])}, ["mass_1"]

    likelihood = builders.likelihood()
    likelihood.waveform_generator.parameter_conversion = conversion
    samples = run.posterior.rename(columns={"mass_1": "heavier"})
    assert_columns(add_memory(samples, likelihood), run.expected)


def test_the_users_own_calibration_is_applied():
    class Gain(bilby.gw.calibration.Recalibrate):
        def get_calibration_factor(self, frequency_array, **parameters):
            return 1 + parameters["recalib_gain"] * frequency_array / 100

    likelihood = builders.likelihood()
    likelihood.interferometers[0].calibration_model = Gain()
    samples = builders.draw().assign(recalib_gain=[0.1, 0.2, -0.1, 0])
    assert_columns(add_memory(samples, likelihood), brute_force(samples, likelihood))


def test_another_response_is_refused(run):
    class Doubled(bilby.gw.detector.Interferometer):
        def get_detector_response(self, *args):
            return 2 * super().get_detector_response(*args)

    likelihood = builders.likelihood()
    likelihood.interferometers[1].__class__ = Doubled
    with pytest.raises(InputError, match="L1 has a response of its own"):
        add_memory(run.posterior, likelihood)


def test_samples_of_another_likelihood_are_refused(run):
    other = builders.likelihood(builders.interferometers(band=(40, 512)))
    with pytest.raises(InputError, match="not drawn with this likelihood.*H1 optimal SNR"):
        add_memory(run.posterior, other)
    assert add_memory(run.posterior, other, allow_unproven=True).attrs["proven"] is False


def test_rows_edited_since_the_run_meet_the_commands_limit(run, data, tmp_path):
    samples = run.posterior.assign(theta_jn=[0.3, *run.posterior.theta_jn[1:]])
    with pytest.raises(InputError, match="1 of 4 samples miss"):
        reweight_file(run.save(tmp_path / "edited.hdf5", samples), **data)
    with pytest.raises(InputError, match="1 of 4 samples miss"):
        add_memory(samples, run.likelihood)
    found = add_memory(samples, run.likelihood, allow_unproven=True)
    assert_columns(found, brute_force(samples, run.likelihood))
    assert found.attrs["record"]["proof"]["rows_missed"] == 1


def test_sigma_ignores_the_old_window_convention(run, monkeypatch):
    expected = run.expected
    monkeypatch.setenv("BILBY_INCORRECT_PSD_NORMALIZATION", "TRUE")
    old = builders.with_snrs(builders.draw(), run.likelihood)
    assert_columns(add_memory(old, run.likelihood), expected)
    monkeypatch.delenv("BILBY_INCORRECT_PSD_NORMALIZATION")
    assert add_memory(old, run.likelihood).attrs["proven"]


def test_face_on_samples_are_finite(run):
    samples = builders.draw(2).assign(theta_jn=[0, np.pi], tilt_1=0.0, tilt_2=0.0)
    found = add_memory(samples.assign(mass_2=samples.mass_1, a_2=samples.a_1), run.likelihood)
    assert np.isfinite(found[list(COLUMNS)]).all(axis=None)
    assert (found[STD] > 5 * run.expected[STD].max()).all()


def test_a_failed_sample_keeps_its_row_up_to_one_percent(run):
    samples = builders.draw(100)
    samples.loc[0, "a_1"] = 5.0
    found = add_memory(samples, run.likelihood)
    assert found.loc[0, list(COLUMNS)].isna().all() and found[1:].notna().all(axis=None)
    assert found.attrs["record"]["summary"]["failed"] == 1
    samples.loc[1, "dec"] = np.nan
    with pytest.raises(InputError, match="at least 2 of 100 samples"):
        add_memory(samples, run.likelihood)


def test_results_do_not_depend_on_the_pool(run):
    samples = builders.draw(20)
    alone = add_memory(samples, run.likelihood)
    assert add_memory(samples, run.likelihood, npool=2).equals(alone)
    for make_pool in (multiprocessing.get_context("fork").Pool, ThreadPoolExecutor):
        with make_pool(2) as pool:
            assert add_memory(samples, run.likelihood, pool=pool).equals(alone)


def test_a_loud_event_is_not_trusted():
    detectors = builders.interferometers()
    for each in detectors:
        each.power_spectral_density.psd_array = each.power_spectral_density.psd_array / 1e5
    record = add_memory(builders.draw(30), builders.likelihood(detectors)).attrs["record"]
    assert record["summary"]["effective_samples"] < 3 and not record["summary"]["trustworthy"]


def test_bad_arguments(run):
    for arguments, message in [
        (("result.hdf5", run.likelihood), "must be a DataFrame"),
        ((run.posterior, None), "must have interferometers"),
        ((run.posterior, run.likelihood, 0), "npool"),
        ((run.posterior[:0], run.likelihood), "no samples"),
        ((run.posterior.drop(columns="psi"), run.likelihood), "no column psi"),
    ]:
        with pytest.raises(InputError, match=message):
            add_memory(*arguments)
