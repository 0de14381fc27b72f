"""The commands agree on labels, folders, event names and trigger times."""

import json
from pathlib import Path

import h5py
import pytest

from bilby_memory_hier import InputError, load_posteriors
from bilby_memory_hier.cli.reweight import main as reweight
from bilby_memory_hier.event.batch.plan import Plan
from bilby_memory_hier.event.options import Options
from bilby_memory_hier.event.rebuild.settings import read_settings
from bilby_memory_hier.files.pipe_config import PipeConfig
from bilby_memory_hier.files.results.read import read_analyses
from bilby_memory_hier.population.catalog import load_catalog
from bilby_memory_hier.population.pipe.events import collected_events
from tests.population import event_builders as build

LABELS = ["C01:IMRPhenomXPHM:HighSpin", "C00:IMRPhenomXPHM-SpinTaylor", "C01:Mixed"]
TIME = 1242459857.4  # GW190521_074359


def result(path, seed=0, model="IMRPhenomPv2", label="run", **config):
    frame = build.samples(seed, 20, TIME).assign(memory_log_weight=0.0)
    with h5py.File(build.write_bilby(path, frame, label=label), "r+") as file:
        for key, value in {"waveform_approximant": model, **config}.items():
            file[f"meta_data/command_line_args/{key}"] = value
    return path


@pytest.mark.parametrize(
    ("wanted", "label"),
    [("IMRPhenomXPHM", 0), ("imrphenomxphm:highspin", 0), (LABELS[1], 1), ("mixed", 2)],
)
def test_both_commands_find_a_label(tmp_path, wanted, label):
    frames = {name: build.samples(seed, 10) for seed, name in enumerate(LABELS)}
    path = build.write_summary(tmp_path / "a.h5", frames)
    [chosen] = Plan(path, Options(labels=[wanted])).chosen
    [event] = load_posteriors(path, labels=wanted, population=False)
    assert chosen.label == event.attrs["label"] == LABELS[label]


def test_a_bilby_result_goes_by_its_model_and_a_table_by_any_label(tmp_path):
    path = result(tmp_path / "a.hdf5")
    table = build.write_table(tmp_path / "b.csv", build.samples(1))
    assert Plan(path, Options(labels=["imrphenompv2"])).chosen
    assert len(load_posteriors([path, table], labels="imrphenompv2", population=False)) == 2
    message = "has no label NRSur7dq4; it has IMRPhenomPv2"
    with pytest.raises(InputError, match=message):
        Plan(path, Options(labels=["NRSur7dq4"]))
    with pytest.raises(InputError, match=message):
        load_posteriors(path, labels="NRSur7dq4")


def test_only_a_pooled_label_is_mixed(tmp_path):
    pooled = {"Mixed", "C01:Mixed:NSBH:HighSpin", "C00:Mixed+XO4a"}
    frames = dict.fromkeys([*pooled, "mixed_spin_prior", "C01:unmixed"], build.samples(0, 5))
    analyses = read_analyses(build.write_summary(tmp_path / "a.h5", frames))
    assert {each.label for each in analyses if each.is_mixed} == pooled


@pytest.mark.parametrize("given", ["events", "events/[aB].*"])
def test_both_commands_take_the_same_files(tmp_path, monkeypatch, capsys, given):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["a.hdf5", "B.H5", ".hidden.h5", "old.h5/c.h5", "d.h5.bak"]):
        result(Path("events", name), seed, injection="True")
    reweight([given])
    lines = capsys.readouterr().out.splitlines()
    taken = [line.split()[1] for line in lines if line.startswith("failed")]
    events = load_posteriors(given, population=False)
    assert taken == [event.attrs["path"] for event in events] == ["events/B.H5", "events/a.hdf5"]


def test_a_link_loop_is_named_and_stops_no_other_file(tmp_path, capsys):
    good, loop = result(tmp_path / "good.hdf5"), tmp_path / "loop.h5"
    loop.symlink_to(loop.name)
    for arguments in ([tmp_path], [loop, good], [good, "--output", loop]):
        assert reweight(list(map(str, arguments))) == 1
        err = capsys.readouterr().err
        assert "loop.h5 leads into a loop of links" in err
        assert "good.hdf5: it records neither" in err or "--output" in arguments
    for files in (tmp_path, loop):
        with pytest.raises(InputError, match=r"loop\.h5 leads into a loop of links"):
            load_posteriors(files)


def test_a_folder_of_other_files_is_an_error(tmp_path, capsys):
    (tmp_path / "settings.json").write_text(json.dumps({"a": 1}))
    assert reweight([str(tmp_path)]) == 1
    assert "no bilby result or PESummary file in" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("file", "label", "name"),
    [
        ("gw190521_074359.hdf5", "run", "GW190521_074359"),
        ("a.hdf5", "gw190521_074359_run", "GW190521_074359"),
        ("a.hdf5", "S190521r_online", "S190521r"),
    ],
)
def test_the_fit_its_cuts_and_the_pipe_give_an_event_one_name(tmp_path, file, label, name):
    path = result(tmp_path / file, label=label)
    (tmp_path / "far.txt").write_text(f"name,far\n{name},0.1\n")
    catalog = load_catalog(path, events=name, far_table=tmp_path / "far.txt", population=False)
    config = PipeConfig(Path("run.ini"), "parameters = [mass_1]\nsample-regex = {O3: *.hdf5}")
    [event] = collected_events(config, tmp_path)
    assert catalog.posteriors[0].attrs["name"] == event.name == name


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ({"config_file/config/trigger-time": "1.2424598575e9"}, TIME + 0.1),
        ({"config_file/config/trigger-time": "GW190521_074359"}, TIME),
        ({"config_file/engine/trigtime": str(TIME + 0.2)}, TIME + 0.2),
        ({"meta_data/other/reweighting_configuration/trigger-time": str(TIME + 0.3)}, TIME + 0.3),
    ],
)
def test_the_fit_and_the_reweighter_take_one_trigger_time(tmp_path, texts, expected):
    digest = {"duration": "4", "sampling_frequency": "1024", "IFOs": "H1"}
    texts = texts | {f"meta_data/meta_data/{key}": text for key, text in digest.items()}
    frame = build.samples(0, 10).assign(geocent_time=TIME)
    path = build.write_summary(tmp_path / "a.h5", {"run": frame}, texts=texts)
    time = load_posteriors(path, population=False)[0].attrs["time"]
    start = read_settings(read_analyses(path)[0], Options()).start_time
    assert [time, start + 2] == pytest.approx([expected] * 2, rel=0, abs=1e-5)
