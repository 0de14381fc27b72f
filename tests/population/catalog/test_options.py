"""Each option is used or refused, and each cut says why."""

import argparse

import numpy as np
import pandas as pd
import pytest

from bilby_memory_hier import InputError, fit_memory, load_posteriors
from bilby_memory_hier.cli.catalog_options import add_catalog_arguments, load_inputs
from bilby_memory_hier.cli.fit import main as fit
from bilby_memory_hier.core.amplitude import COLUMNS, LOG_WEIGHT, MEAN, STD
from bilby_memory_hier.population.catalog import load_catalog
from bilby_memory_hier.population.catalog.cuts import FalseAlarmRates, ListedEvent
from bilby_memory_hier.population.injections.observing_runs import RUNS, outside_runs_reason
from tests.population import event_builders as build

OTHER_GROUPS = """name,version,catalog,far
GW190514_065416,1,GWTC-2,0.53
GW190514_065416,2,GWTC-2.1-confident,2.8
GW190514_065416,3,IAS-O3a,0.0034
GW190916_200658,1,GWTC-2.1-confident,4.7
GW190916_200658,2,IAS-O3a,0.048
GW190412_053044,4,GWTC-2.1-confident,1e-5
GW190412_053044,5,Another-Group,7
GW190707_083226,1,IAS-O3a,0.04
"""


def test_only_the_lvks_rates_count(tmp_path):
    table = tmp_path / "far.txt"
    table.write_text(OTHER_GROUPS)
    for seed, name in enumerate(pd.read_csv(table)["name"].unique()):
        build.write_table(tmp_path / f"{name}.csv", build.samples(seed, 20))
    catalog = load_catalog(tmp_path, far_table=table)
    assert [frame.attrs["name"] for frame in catalog.posteriors] == ["GW190412_053044"]
    assert [entry["reason"] for entry in catalog.left_out] == [
        "false-alarm rate of 2.8 per year, not below 1",
        "no false-alarm rate from the LVK's searches, only from IAS-O3a",
        "false-alarm rate of 4.7 per year, not below 1",
    ]


def test_gwoscs_list_gives_74_events_before_any_file_is_read(real_data):
    path = real_data / "gwosc-event-versions.csv"
    rates = FalseAlarmRates.read(path)
    listed = rates.confident_events()
    passing = [each for each in listed if not rates.reason_to_leave_out(each.name, each.time)]
    assert (len(listed), len(passing)) == (90, 74)
    runs = {run: RUNS[run] for run in ("O1", "O2", "O3a", "O3b")}
    assert not any(outside_runs_reason(each.name, each.time, runs) for each in passing)
    assert "outside" in outside_runs_reason("GW230529_181500", None, runs)


def test_a_caller_hands_over_its_own_cuts_notes_and_priors(tmp_path):
    build.write_bilby(tmp_path / "GW190412.hdf5", build.samples(0), priors={})
    build.write_bilby(tmp_path / "GW190521.hdf5", build.samples(1), build.EUCLIDEAN_PRIORS)
    rates = FalseAlarmRates([ListedEvent("GW190412", 0.1), ListedEvent("GW190521", 0.2)], "GWOSC")
    priors = {"mass": "flat-detector-components", "distance": "comoving", "spin": "component"}
    gone = {"name": "GW170817", "reason": "neutron stars"}
    catalog = load_catalog(
        tmp_path, far_table=rates, default_priors=priors, left_out=[gone], notes=["Mine."]
    )
    assert (catalog.left_out, catalog.notes[0]) == ([gone], "Mine.")
    origins = [frame.attrs["sampling_prior"] for frame in catalog.posteriors]
    assert "distance: comoving" in origins[0] and "distance: the file" in origins[1]


def test_the_mass_cut_takes_the_weighted_quantile(tmp_path):
    frame = build.samples(0)
    frame.loc[:3, "mass_ratio"] = 0.05
    light = np.arange(200) < 4
    build.write_bilby(tmp_path / "light.hdf5", frame)
    build.write_table(tmp_path / "weighted.csv", frame.assign(weights=np.where(light, 0.1, 1)))
    stars = build.without_memory(frame).assign(mass_2_source=1.4)
    build.write_summary(tmp_path / "stars.h5", {"C01:NRTidal": stars})
    catalog = load_catalog(tmp_path, mass_cut=True, population=False)
    assert [frame.attrs["name"] for frame in catalog.posteriors] == ["weighted"]
    assert [entry["name"] for entry in catalog.left_out] == ["light", "stars"]
    assert "lighter mass is 1.4 solar masses, not above 3" in catalog.left_out[1]["reason"]


@pytest.mark.parametrize(
    "options, message",
    [
        (["--far-threshold", "0.25"], "--far-threshold has nothing to cut"),
        (["--snr-threshold", "9"], "--snr-threshold has nothing to cut"),
        (["--spin-prior", "component"], "memory-only fit would ignore it"),
        (["--label", "NRSur7dq4"], "every event is a table"),
        (["--mass-cut"], "mass cut need masses"),
        (["--template", "step"], "no columns for the template step"),
    ],
)
def test_an_option_with_nothing_to_act_on_is_refused(tmp_path, capsys, options, message):
    path = build.write_table(tmp_path / "a.csv", build.samples(0)[[MEAN, STD]])
    assert fit([str(path), "--outdir", str(tmp_path / "out"), *options]) != 0
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_label_must_be_a_bilby_results_own_model(tmp_path):
    import h5py

    path = build.write_bilby(tmp_path / "a.hdf5", build.samples(0))
    with h5py.File(path, "r+") as file:
        file["meta_data/likelihood/waveform_arguments/waveform_approximant"] = "IMRPhenomPv2"
    with pytest.raises(InputError, match="has no label NRSur7dq4; it has IMRPhenomPv2"):
        load_posteriors(path, labels="NRSur7dq4")
    notes = load_catalog(path, labels=["NRSur7dq5", "IMRPhenomPv2"]).notes
    assert "No event has the label NRSur7dq5." in notes


def test_a_prior_option_is_not_overruled_in_silence(tmp_path):
    recorded = build.write_bilby(tmp_path / "a.hdf5", build.samples(0))
    column = build.write_table(tmp_path / "b.csv", build.samples(1).assign(prior=1.0))
    silent = build.write_bilby(tmp_path / "c.hdf5", build.samples(2), priors={})
    for path in (recorded, column):
        with pytest.raises(InputError, match="--distance-prior euclidean would be ignored"):
            load_posteriors(path, distance_prior="euclidean")
    agreeing = {"mass_prior": "flat-detector-components", "spin_prior": "component"}
    notes = load_catalog([recorded, silent], distance_prior="euclidean", **agreeing).notes
    assert [note[:51] for note in notes if "-prior" in note] == [
        "--distance-prior euclidean is not used for 1 of 2 e"
    ]


def test_every_template_is_kept_and_the_papers_columns_stay(tmp_path):
    new = build.with_completed(build.samples(0))
    new = new.assign(**{f"step_{name}": new[f"completed_{name}"] for name in COLUMNS})
    build.write_bilby(tmp_path / "new.hdf5", new)
    build.write_table(tmp_path / "old.csv", build.samples(1))
    catalog = load_catalog(tmp_path, population=False)
    first, second = catalog.posteriors
    assert list(first) == list(second) and not second.attrs["convention_known"]
    pd.testing.assert_frame_equal(
        first[new.filter(like="memory").columns], new.filter(like="memory")
    )
    assert second[f"completed_{MEAN}"].equals(second[MEAN])
    assert catalog.notes[-1].startswith("1 of 2 events, such as old, have no columns")
    from bilby_memory_hier.population.event_samples import event_samples

    with pytest.raises(InputError, match="old has no columns for the template step"):
        event_samples(catalog.posteriors, template="step")


def test_a_rounded_table_gives_the_numbers_that_it_would_without_log_w(tmp_path):
    from bilby_memory_hier import GaussianMemory

    frame = build.with_completed(build.samples(0).assign(**{STD: 0.3}))[list(COLUMNS)]
    frame.to_csv(tmp_path / "a.csv", float_format="%.3g")
    [loaded] = load_posteriors(tmp_path)
    plain = loaded.drop(columns=LOG_WEIGHT)
    np.testing.assert_allclose(GaussianMemory()(loaded, 1, 1), GaussianMemory()(plain, 1, 1))


@pytest.mark.parametrize("log_w", [[], [LOG_WEIGHT]])
def test_a_table_from_a_run_that_sampled_the_amplitude_needs_its_log_w(tmp_path, log_w):
    frame = build.with_completed(build.samples(0)).assign(memory_amplitude=np.linspace(-5, 5, 200))
    path = build.write_table(tmp_path / "a.csv", frame[[MEAN, STD, "memory_amplitude", *log_w]])
    with pytest.raises(InputError, match="its run included memory"):
        load_posteriors(path)
    frame[LOG_WEIGHT] = np.log(frame[STD] / 2)
    [loaded] = load_posteriors(build.write_table(path, frame[[*COLUMNS, "memory_amplitude"]]))
    assert fit_memory([loaded]).summary["n_events"] == 1


def test_the_order_of_files_and_rows_changes_nothing(tmp_path):
    frames = [build.samples(seed, 40).assign(weights=np.arange(40.0)) for seed in range(3)]
    parser = argparse.ArgumentParser()
    add_catalog_arguments(parser)
    summaries = []
    for step in (1, -1):
        files = [build.write_bilby(tmp_path / f"{i}.hdf5", frames[i][::step]) for i in range(3)]
        catalog, _ = load_inputs(parser.parse_args(map(str, files[::step])))
        assert [frame.attrs["name"] for frame in catalog.posteriors] == ["0", "1", "2"]
        summaries.append(fit_memory(catalog.posteriors).summary["mu_memory"])
    assert summaries[0] == pytest.approx(summaries[1], rel=1e-9)
