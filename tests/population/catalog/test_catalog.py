import gzip
import json
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest

from bilby_memory_hier import InputError, load_posteriors
from bilby_memory_hier.core.amplitude import MEAN, STD
from bilby_memory_hier.core.columns import SOURCE_COLUMNS
from bilby_memory_hier.files.event_names import name_at, time_fits_name
from bilby_memory_hier.population.catalog import load_catalog
from tests.population import event_builders as build

GW190521, GW190521_074359 = 1242442967.4, 1242459857.4
PAPER_ORDER = [
    "C00:NRSur7dq4",
    "C00:SEOBNRv5PHM",
    "C01:SEOBNRv4PHM",
    "C00:IMRPhenomXO4a",
    "C00:IMRPhenomXPHM-SpinTaylor",
    "C01:IMRPhenomXPHM",
    "C00:IMRPhenomTPHM",
    "C00:Mixed",
]


def tables(folder, *names, times=None):
    times = times or [None] * len(names)
    return [
        build.write_table(folder / name, build.samples(seed, 20, time))
        for seed, (name, time) in enumerate(zip(names, times, strict=True))
    ]


def names(posteriors):
    return [frame.attrs["name"] for frame in posteriors]


def test_results_come_back_ready_for_gwpopulation(tmp_path):
    first, second = build.samples(0), build.samples(1, 90)
    first.loc[5, [MEAN, STD]] = np.nan
    build.write_bilby(tmp_path / "a.hdf5", first, label="GW150914_run")
    build.write_summary(tmp_path / "b-GW190412_053044-v2.h5", {"C01:IMRPhenomXPHM": second})

    posteriors = load_posteriors(tmp_path)

    assert names(posteriors) == ["GW150914", "GW190412_053044"]
    assert [frame.attrs["failed"] for frame in posteriors] == [1, 0]
    for frame, stored in zip(posteriors, (first, second), strict=True):
        assert list(frame) == [*SOURCE_COLUMNS, "prior", MEAN, STD, "memory_log_weight_offset"]
        np.testing.assert_array_equal(frame["mass_1"], stored["mass_1_source"])
        np.testing.assert_array_equal(frame[MEAN], stored[MEAN])


def test_a_fit_from_tables_needs_only_two_columns_and_no_heavy_import(tmp_path):
    path = build.write_table(tmp_path / "event.dat", build.samples(0)[[MEAN, STD]])
    code = (
        "import sys; from bilby_memory_hier import load_posteriors;"
        "print(load_posteriors(sys.argv[1])[0].shape, {'lal', 'bilby', 'astropy'} & {*sys.modules})"
    )
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
    assert done.stdout == "(200, 2) set()\n" and "the paper's columns are used" in done.stderr


@pytest.mark.parametrize("suffix", [".csv", ".dat"])
def test_empty_cells_are_failed_samples_but_empty_rows_below_the_data_are_not(tmp_path, suffix):
    frame = build.samples(0)[[MEAN, STD]]
    path = build.write_table(tmp_path / f"event{suffix}", frame.reindex(range(230)))
    assert load_posteriors(path)[0].shape == (200, 2)

    frame.loc[[3, 199]] = np.nan
    [loaded] = load_posteriors(build.write_table(path, frame))
    assert (len(loaded), loaded.attrs["failed"]) == (200, 2)

    frame.loc[4] = np.nan
    with pytest.raises(InputError, match=f"event{suffix}: 3 of 200 rows"):
        load_posteriors(build.write_table(path, frame))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (build.without_memory, "bilby_memory_reweight"),
        (lambda frame: frame.drop(columns=STD), "bilby_memory_reweight"),
        (lambda frame: frame.assign(**{STD: -1.0}), "positive"),
        (lambda frame: frame.assign(**{MEAN: frame[MEAN].mask(frame.index < 3)}), "3 of 200"),
    ],
)
@pytest.mark.parametrize("name", ["bad.csv", "bad.hdf5"])
def test_unusable_memory_columns_name_the_event(tmp_path, change, message, name):
    write = build.write_table if name.endswith("csv") else build.write_bilby
    files = [*tables(tmp_path, "good.csv"), write(tmp_path / name, change(build.samples(5)))]
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load_posteriors(files)


def test_missing_files_are_refused():
    for files, message in (([], "no files"), ("nope.h5", "not exist")):
        with pytest.raises(InputError, match=message):
            load_posteriors(files)


def test_labels_go_in_the_papers_order(tmp_path, caplog):
    caplog.set_level("INFO")
    frames = {label: build.samples(seed, 10) for seed, label in enumerate(PAPER_ORDER)}
    for first, label in enumerate(PAPER_ORDER[:-1]):
        labels = {
            name: frame if PAPER_ORDER.index(name) >= first else build.without_memory(frame)
            for name, frame in frames.items()
        }
        path = build.write_summary(tmp_path / "GW231123.h5", labels)
        catalog = load_catalog(path, population=False, alternatives=True)
        np.testing.assert_array_equal(catalog.posteriors[0][MEAN], frames[label][MEAN])
        assert f"GW231123: using {label}" in caplog.text
        others = [frame.attrs["label"] for frame in catalog.alternatives["GW231123"]]
        assert others == PAPER_ORDER[first + 1 :]


def test_the_user_can_choose_labels(tmp_path):
    frames = {label: build.samples(seed, 10) for seed, label in enumerate(PAPER_ORDER[4:])}
    frames["C00:NRSur7dq4"] = build.without_memory(frames["C00:Mixed"])
    path = build.write_summary(tmp_path / "GW231123.h5", frames)
    [frame] = load_posteriors(path, labels=["SEOBNRv5PHM", "IMRPhenomXPHM"])
    assert frame.attrs["label"] == "C01:IMRPhenomXPHM"
    for label, message in (("NRSur7dq4", "Reweight that label"), ("XPHM", "has no label XPHM")):
        with pytest.raises(InputError, match=message):
            load_posteriors(path, labels=label)


@pytest.mark.parametrize(
    ("files", "times", "evidence"),
    [
        (["x-GW190412_053044_cosmo.csv", "x-GW190412_053044_nocosmo.csv"], None, "name"),
        (["loud_cosmo.csv", "loud_nocosmo.csv"], None, "name"),
        (["GW190412.csv", "other/GW190412_053044.csv"], None, "name"),
        (["GW190521.csv", "S190521g.csv"], [GW190521] * 2, "trigger time"),
        (["GW190521.csv", "rerun.csv"], [GW190521] * 2, "trigger time"),
    ],
)
def test_two_analyses_of_one_event_are_refused(tmp_path, files, times, evidence):
    with pytest.raises(InputError, match=f"given twice.*{files[0]}.*{files[1]}.*same {evidence}"):
        load_posteriors(tables(tmp_path, *files, times=times), population=False)


def test_copies_and_subsets_under_other_names_are_refused(tmp_path):
    frame = build.samples(9, 500)
    original = build.write_bilby(tmp_path / "original.hdf5", frame)
    subset = frame.sample(20, random_state=0)[[MEAN, STD]]
    others = tables(tmp_path, "a.csv", "b.csv")
    for copy in (
        original,
        shutil.copy(original, tmp_path / "GW200202_154313.hdf5"),
        build.write_table(tmp_path / "subset.dat", subset),
    ):
        with pytest.raises(InputError, match=f"original is given twice.*{copy.name}"):
            load_posteriors([original, *others, copy], population=False)


def test_events_that_only_look_alike_are_kept(tmp_path):
    files = tables(
        tmp_path,
        *("GW190521.csv", "GW190521_074359.csv", "one/samples.csv", "two/samples.csv"),
        times=[GW190521, GW190521_074359, 1e9, 1e9],
    )
    for seed in (11, 12):
        uninformative = build.samples(seed).assign(**{MEAN: 0.0, STD: 1e6})
        files.append(build.write_table(tmp_path / f"flat{seed}.csv", uninformative))
    expected = ["GW190521", "GW190521_074359", "one/samples", "two/samples", "flat11", "flat12"]
    assert names(load_posteriors(files, population=False)) == expected


def test_a_simulation_that_is_only_called_after_an_event_keeps_its_files_name(tmp_path):
    for seed in (0, 1):
        frame = build.samples(seed, time=1e9)
        build.write_bilby(tmp_path / f"run{seed}.hdf5", frame, label="GW150914_like")
    with pytest.raises(InputError, match="given twice.*same trigger time"):
        load_posteriors(tmp_path, population=False)
    with h5py.File(tmp_path / "run1.hdf5", "r+") as file:
        file["injection_parameters/mass_1"] = 30.0
    assert names(load_posteriors(tmp_path, population=False)) == ["run0", "run1"]


def test_names_and_times_agree():
    assert name_at(GW190521_074359) == "GW190521_074359"
    assert time_fits_name("GW150914_095045", 1126259462.4)
    assert not time_fits_name("GW190521_074359", GW190521)


def test_events_and_ignore_account_for_every_file(tmp_path):
    files = tables(tmp_path, "GW150914_095045.csv", "GW151226.csv", "sim.csv", "GW170104.csv")
    files[3].write_text("broken")
    catalog = load_catalog(files, events="GW150914,sim,GW170104", ignore=["GW170104"])
    assert names(catalog.posteriors) == ["GW150914_095045", "sim"]
    assert catalog.left_out == [
        {"name": "GW151226", "reason": "not named in --events"},
        {"name": "GW170104", "reason": "named in --ignore"},
    ]
    with pytest.raises(InputError, match="--ignore names GW150915, which is not among"):
        load_catalog(files[:3], ignore=["GW150915"])
    with pytest.raises(InputError, match="every event was left out"):
        load_catalog(files[:1], ignore=["GW150914"])


def test_ignore_tells_a_file_from_its_event(tmp_path):
    files = tables(tmp_path, "GW190521_030229_cosmo.csv", "GW190521_030229_nocosmo.csv")
    [kept] = load_posteriors(files, ignore=[files[1].name])
    assert kept.attrs["path"] == str(files[0])
    with pytest.raises(InputError, match="GW190521 could mean GW190521_030229 or GW190521_074359"):
        load_posteriors([files[0], *tables(tmp_path, "GW190521_074359.csv")], ignore="GW190521")


FAR_NAMES = ["GW190412_053044.csv", "GW190521_074359.csv", "GW200322.csv"]


@pytest.mark.parametrize(
    "text",
    [
        "id,commonName,version,GPS,far\na,GW190412,3,1239082262.2,2.5\n"
        "b,GW190412,4,1239082262.1,1e-05\nc,GW190521,3,1242442967.4,9\n"
        "d,GW190521_074359,2,1242459857.4,0.25\ne,GW200322_091133,1,1268903511.3,140\n",
        "Events\nName;FAR (1/yr)\nGW190412;< 0,00001\ngw190521_074359;0,25\n;\nGW200322;140\n",
        "event ifar\nGW190412 >1e5\nGW190521_074359 4\nGW200322 0.0071428571\n",
        "name,FAR [Hz]\nGW190412,0\nGW190521_074359,7.922e-9\nGW200322,4.436332e-6\n",
    ],
)
def test_the_false_alarm_table_cuts_at_the_threshold(tmp_path, text):
    files, table = tables(tmp_path, *FAR_NAMES), tmp_path / "far.txt"
    table.write_text(text)
    catalog = load_catalog(files, far_table=table)
    reason = "false-alarm rate of 140 per year, not below 1"
    assert catalog.left_out == [{"name": "GW200322", "reason": reason}]
    assert names(load_posteriors(files, far_table=table, far_threshold=0.2)) == ["GW190412_053044"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,far\nGW190521_074359,\nGW190412,1\n", "no false-alarm rate for GW190521_074359"),
        ("name,gps,far\nGW190521,1242442967.4,0.1\n", "no false-alarm rate for GW190521_074359"),
        ("name,far\nGW190521_074359,0.1\nGW190521_074359,3\n", "both 0.1 and 3"),
        ("name,far\nGW190521_074359,-5\n", "negative"),
        ("what,far\nGW190521_074359,1\n", "no column of event names"),
    ],
)
def test_a_false_alarm_table_that_does_not_settle_an_event(tmp_path, text, message):
    (tmp_path / "far.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        load_posteriors(tables(tmp_path, FAR_NAMES[1]), far_table=tmp_path / "far.txt")


def test_a_real_run_has_one_prior_as_bilby_and_as_pesummary(gw150914):
    memory = build.samples(0, 284)[[MEAN, STD]]
    with h5py.File(gw150914 / "result.hdf5", "r+") as file:
        stored = {name: file["posterior"][name][()] for name in ("mass_1_source", "redshift")}
        for name in memory:
            file[f"posterior/{name}"] = memory[name].to_numpy()
    with h5py.File(gw150914 / "pesummary.h5", "r+") as file:
        table = file["C01:IMRPhenomXPHM"].pop("posterior_samples")[()]
        file["C01:IMRPhenomXPHM/posterior_samples"] = np.rec.fromarrays(
            [*(table[name] for name in table.dtype.names), memory[MEAN], memory[STD]],
            names=[*table.dtype.names, MEAN, STD],
        )
    from astropy.cosmology import Planck15

    z = stored["redshift"]
    expected = stored["mass_1_source"] * (1 + z) * Planck15.differential_comoving_volume(z).value
    files = [gw150914 / "result.hdf5", gw150914 / "pesummary.h5"]
    for path in files:
        [frame] = load_posteriors(path)
        assert np.ptp(np.log(frame["prior"] / expected)) < 1e-6
    with pytest.raises(InputError, match="GW150914 is given twice"):
        load_posteriors(files)


def test_a_folder_gives_gzipped_results_and_tsv_tables_too(tmp_path):
    build.write_bilby(tmp_path / "GW190412.hdf5", build.samples(0))
    build.write_table(tmp_path / "GW190814.tsv", build.samples(1))
    posterior = {"__dataframe__": True, "content": build.samples(2).to_dict("list")}
    content = json.dumps({"label": "run", "posterior": posterior}).encode()
    (tmp_path / "GW190828_063405.json.gz").write_bytes(gzip.compress(content))
    names = [event.attrs["name"] for event in load_posteriors(tmp_path, population=False)]
    assert names == ["GW190412", "GW190814", "GW190828_063405"]
