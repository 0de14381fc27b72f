"""PESummary files, in the releases' layouts and dialects."""

import json

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.interpolate

from bilby_memory_hier import InputError
from bilby_memory_hier.core.amplitude import MEAN
from bilby_memory_hier.core.columns import templates_in
from bilby_memory_hier.event.batch.plan import Plan
from bilby_memory_hier.event.options import Options
from bilby_memory_hier.event.rebuild.settings import read_settings
from bilby_memory_hier.event.reweight import process_file, reweight_file
from bilby_memory_hier.files.results.read import read_analyses
from tests.event import builders
from tests.event.builders import CONFIG, Run, assert_columns, summary_label, write_summary

XPHM, XHM, MIXED = "C01:IMRPhenomXPHM", "C01:IMRPhenomXHM", "C01:Mixed"
LALINFERENCE = {
    "analysis": {"ifos": "['H1', 'L1']"},
    "data": {"channels": "{'H1': 'H1:DCS-CALIB_STRAIN_C02', 'L1': 'L1:DCS-CALIB_STRAIN_C02'}"},
    "engine": {
        "approx": "IMRPhenomXPHMpseudoFourPN",
        "fref": "20",
        "seglen": "4",
        "srate": "1024",
        "trigtime": str(builders.START + 2),
    },
    "input": {"padding": "16"},
    "lalinference": {"flow": "{'H1': 20, 'L1': 20}"},
}


def labels_of(path):
    return {analysis.label: analysis for analysis in read_analyses(path)}


def statuses(path, **options):
    return [outcome.status for outcome in process_file(path, Options(**options))]


@pytest.fixture(scope="module")
def aligned():
    likelihood = builders.likelihood(
        waveforms=builders.generator(waveform_approximant="IMRPhenomXHM")
    )
    samples = builders.draw(5, seed=2)
    # At this phase they fit the data, as a posterior's samples must.
    return Run.of(likelihood, samples.assign(tilt_1=0.0, tilt_2=0.0, phase=samples.phase + 2.2))


def pooled(first, second):
    return pd.concat([second.iloc[[4, 1]], first.iloc[[2, 0, 2]]], ignore_index=True)


@pytest.fixture
def release(run, aligned, tmp_path):
    config = {"config": CONFIG | {"waveform-approximant": "IMRPhenomXHM"}}
    labels = {
        XHM: summary_label(aligned.posterior, config),
        XPHM: summary_label(run.posterior),
        MIXED: summary_label(pooled(run.posterior, aligned.posterior), {}, psds={}),
    }
    return write_summary(tmp_path / "release.h5", labels)


@pytest.mark.parametrize(
    "sections",
    [
        {"config": CONFIG},
        {"config": {key.replace("-", "_"): value for key, value in CONFIG.items()}},
        LALINFERENCE,
    ],
    ids=["hyphens", "underscores", "LALInference"],
)
def test_each_dialect(run, data, tmp_path, sections):
    path = write_summary(tmp_path / "a.h5", {XPHM: summary_label(run.posterior, sections)})
    reweight_file(path, strain=data["strain"])
    assert_columns(path, run.expected)


def test_a_lalinference_run_with_its_own_spline_and_window_factor(data, tmp_path):
    """LALInference divides the strain by sqrt(b), so it finds signals closer by as much."""
    nodes, rng = np.log(np.geomspace(20, 512, 5)), np.random.default_rng(4)
    amplitude, phase = rng.normal(0, 0.05, (2, 5))

    def factor(frequencies, **_):
        a, p = scipy.interpolate.CubicSpline(nodes, [amplitude, phase], axis=1, bc_type="natural")(
            np.log(frequencies)
        )
        return (1 + a) * (2 + 1j * p) / (2 - 1j * p)

    true, inflated = (builders.interferometers(0.4, names=["H1"]) for _ in range(2))
    for (each,) in (true, inflated):
        each.calibration_model = type(
            "Spline", (), {"get_calibration_factor": staticmethod(factor)}
        )
    strain = inflated[0].frequency_domain_strain
    root = inflated[0].strain_data.window_factor ** 0.5
    inflated[0].strain_data.frequency_domain_strain = strain / root
    posterior = Run.of(builders.likelihood(inflated)).posterior
    for index in range(5):
        posterior[f"H1_spcal_amp_{index}"] = amplitude[index]
        posterior[f"H1_spcal_phase_{index}"] = phase[index]
    snr = posterior.pop("H1_matched_filter_snr").to_numpy()
    stored = posterior.assign(
        H1_matched_filter_abs_snr=abs(snr), H1_matched_filter_snr_angle=np.angle(snr)
    )
    path = write_summary(tmp_path / "a.h5", {"C01:LI": summary_label(stored, LALINFERENCE)})
    (outcome,) = reweight_file(path, strain=data["strain"])
    assert "LALInference" in outcome.record["proof"]["window_factor"]
    farther = posterior.assign(luminosity_distance=posterior.luminosity_distance / root)
    assert_columns(path, builders.brute_force(farther, builders.likelihood(true)))


def test_every_label_is_done_and_nothing_else_changes(run, aligned, release, data):
    with h5py.File(release, "r+") as file:
        file.attrs["origin"] = file[XPHM].attrs["note"] = "kept"
        file[f"{XPHM}/posterior_samples"].attrs["unit"] = 3
        file[f"{MIXED}/description"] = h5py.SoftLink("/version/pesummary")
    before, tables = builders.hdf5_content(release), labels_of(release)
    tables = {label: each.read(each.columns) for label, each in tables.items()}
    outcomes = reweight_file(release, strain=data["strain"])

    found = labels_of(release)
    assert_columns(found[XPHM], run.expected)
    assert_columns(found[XHM], aligned.expected)
    assert_columns(found[MIXED], pooled(run.expected, aligned.expected))
    assert outcomes[2].record["drawn_from"] == {XHM: 2, XPHM: 3}
    after = builders.hdf5_content(release)
    for name, content in before.items():
        assert after[name][-1] == content[-1]
        assert after[name] == content or name.endswith("posterior_samples")
    for label, table in tables.items():
        assert found[label].columns == [*table, *builders.WRITTEN] and found[label].read(
            table
        ).equals(table)
    with h5py.File(release) as file:
        assert file.attrs["origin"] == "kept"
        assert file.get(f"{MIXED}/description", getlink=True).path == "/version/pesummary"


def test_labels_can_be_done_one_at_a_time(run, aligned, release, data, tmp_path):
    for output in (tmp_path / "copy.h5", None):
        options = dict(strain=data["strain"], output=output)
        assert statuses(release, labels=["mixed"], **options) == ["done"]
        found = labels_of(output or release)
        assert_columns(found[MIXED], pooled(run.expected, aligned.expected))
        assert MEAN not in found[XPHM].columns
        assert statuses(release, labels=[XPHM, "absent"], **options) == ["done", "skipped"]
        assert statuses(release, **options) == ["done", "skipped", "skipped"]
        assert all(each.record["proof"]["proven"] for each in read_analyses(output or release))
    with pytest.raises(InputError, match=f"no label absent; it has {XHM}, {XPHM}"):
        reweight_file(release, labels=["absent"])


def test_mixed_is_thinned_on_its_own(run, aligned, release, data, tmp_path):
    reweight_file(release, strain=data["strain"], output=tmp_path / "thin.h5", max_samples=2)
    everything = pd.concat([each.posterior.join(each.expected) for each in (run, aligned)])
    for analysis in read_analyses(tmp_path / "thin.h5"):
        assert analysis.size == 2
        assert_columns(analysis, analysis.read(["mass_1"]).merge(everything))


def test_a_bad_label_does_not_stop_the_rest(run, release, data):
    with h5py.File(release, "r+") as file:
        del file[f"{XHM}/psds"]
    failed, done, mixed = process_file(release, Options(strain=data["strain"]))
    assert (failed.status, done.status) == ("failed", "done") and "H1 PSD" in failed.reason
    assert f"2 of its samples come from {XHM}" in mixed.reason
    found = labels_of(release)
    assert_columns(found[XPHM], run.expected)
    assert MEAN not in found[XHM].columns + found[MIXED].columns


def test_mixed_is_left_alone_unless_every_row_matches_exactly(run, data, tmp_path):
    nearly = run.posterior.copy()
    nearly.loc[1, "mass_1"] = np.nextafter(nearly.mass_1[1], 0)
    labels = {XPHM: summary_label(run.posterior), MIXED: summary_label(nearly)}
    with pytest.raises(InputError, match="1 of its 4 samples match no sample"):
        reweight_file(path := write_summary(tmp_path / "a.h5", labels), strain=data["strain"])
    assert MEAN in labels_of(path)[XPHM].columns and MEAN not in labels_of(path)[MIXED].columns


def test_mixed_is_left_alone_where_two_labels_disagree(run, data, tmp_path):
    other = Run.of(builders.likelihood(builders.interferometers(band=(30, 512))))
    labels = {
        "first": summary_label(run.posterior),
        "second": summary_label(
            other.posterior,
            {"config": CONFIG | {"minimum-frequency": "{H1: 30, L1: 30, waveform: 20}"}},
        ),
        MIXED: summary_label(run.posterior),
    }
    with pytest.raises(InputError, match="give them different memory"):
        reweight_file(write_summary(tmp_path / "a.h5", labels), strain=data["strain"])


def test_other_templates_columns_are_carried_and_asked_for(release, data, tmp_path):
    def half(signal):
        return {name: wave / 2 for name, wave in signal.memory.items()}

    reweight_file(release, strain=data["strain"], labels=[XHM])
    reweight_file(release, strain=data["strain"], labels=[XPHM], template=half)
    assert [each.label for each in Plan(release, Options(template=half)).pending] == [XHM, MIXED]
    assert statuses(release) == ["skipped", "skipped", "done"]
    assert templates_in(labels_of(release)[MIXED].columns) == ["paper", "completed"]
    assert statuses(release, strain=data["strain"], template=half) == ["done", "skipped", "done"]
    for each in read_analyses(release):
        found = each.read([MEAN, f"half_{MEAN}"])
        np.testing.assert_allclose(found[f"half_{MEAN}"], 2 * found[MEAN])

    options = dict(labels=[XPHM], output=tmp_path / "copy.h5", max_samples=3)
    assert statuses(release, **options) + statuses(release, **options) == ["done", "skipped"]
    whole, copy = labels_of(release)[XPHM], labels_of(tmp_path / "copy.h5")[XPHM]
    assert len(copy.read(whole.columns).merge(whole.read(whole.columns))) == 3
    assert copy.record["summary"]["samples"] == 3


def test_a_label_without_a_time_is_refused(run, data, tmp_path):
    labels = {XPHM: summary_label(run.posterior.drop(columns="geocent_time"))}
    with pytest.raises(InputError, match="no column geocent_time"):
        reweight_file(write_summary(tmp_path / "a.h5", labels), strain=data["strain"])


def test_calibration_that_the_samples_lack_is_never_dropped_silently(data, tmp_path):
    run = Run.of(builders.likelihood(builders.interferometers(nodes=4)), builders.draw(nodes=4))
    posterior = run.posterior.loc[:, ~run.posterior.columns.str.startswith("recalib")]
    label = summary_label(posterior, {"config": CONFIG | {"calibration-model": "CubicSpline"}})
    path = write_summary(tmp_path / "a.h5", {XPHM: label})
    with pytest.raises(InputError, match="the calibration"):
        reweight_file(path, strain=data["strain"])
    (outcome,) = reweight_file(path, strain=data["strain"], allow_unproven=True)
    assert outcome.record["settings"]["calibration_missing"]


def test_a_label_in_another_file_is_not_written_through(release, data, tmp_path):
    with h5py.File(tmp_path / "links.h5", "w") as file:
        file[XPHM] = h5py.ExternalLink(release.name, XPHM)
    with pytest.raises(InputError, match="link to another file"):
        reweight_file(tmp_path / "links.h5", strain=data["strain"])


def test_glitch_subtracted_data_are_asked_for_by_channel(run, data, tmp_path):
    channel = "DCS-CALIB_STRAIN_CLEAN_C01_T1700406_v4"
    config = CONFIG | {"channel-dict": f"{{H1: {channel}, L1: DCS-CALIB_STRAIN_CLEAN_C01}}"}
    detectors = builders.interferometers()
    detectors[0].strain_data.frequency_domain_strain *= 0.9
    labels = {
        XPHM: summary_label(Run.of(builders.likelihood(detectors)).posterior, {"config": config})
    }
    path = write_summary(tmp_path / "a.h5", labels)
    for options in ({}, {"strain": data["strain"]}):
        with pytest.raises(InputError, match=f"glitch-subtracted channel H1:{channel}"):
            reweight_file(path, **options)


@pytest.mark.parametrize(
    "event, trigger, waveform_start, reference_frame, h1_channel",
    [
        ("GW250114_082203", 1420878141.222656, 15, "L1H1", "AR"),
        ("GW230606_004305", 1370047403.792969, 0, "H1L1", "BAYESWAVE_S00"),
    ],
)
def test_real_configurations(
    real_data, tmp_path, event, trigger, waveform_start, reference_frame, h1_channel
):
    entry = json.loads((real_data / "release-configs.json").read_text())[event]
    labels = {entry["label"]: summary_label(builders.draw(), entry["config_file"])}
    (analysis,) = read_analyses(write_summary(tmp_path / "a.h5", labels))
    settings = read_settings(analysis, Options())
    assert (settings.duration, settings.sampling_frequency, settings.roll_off) == (8, 2048, 1)
    assert settings.start_time == trigger - 6 and settings.detectors == ["H1", "L1"]
    assert settings.minimum_frequency == {"H1": 20, "L1": 20}
    assert settings.maximum_frequency == {"H1": 896, "L1": 896}
    assert settings.channels["H1"] == f"H1:GDS-CALIB_STRAIN_CLEAN_{h1_channel}"
    assert settings.marginalized == ["distance"] and settings.reference_frame == reference_frame
    assert settings.waveform_arguments["minimum_frequency"] == waveform_start
    assert settings.waveform_arguments["waveform_approximant"] == "NRSur7dq4"
    assert settings.waveform_arguments.get("mode_array") is None
