import json
import os
import stat

import h5py
import pandas as pd
import pytest

from bilby_memory_hier import InputError
from bilby_memory_hier.core.amplitude import COLUMNS, MEAN, STD
from bilby_memory_hier.event.compute import evaluate
from bilby_memory_hier.event.reweight import reweight_file
from bilby_memory_hier.files.progress import work_folder
from bilby_memory_hier.files.results import add_columns as columns
from bilby_memory_hier.files.results.read import read_analyses
from tests.event import builders
from tests.event.builders import Run, assert_columns


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_gw150914_agrees_with_an_independent_integral(gw150914, monkeypatch):
    monkeypatch.chdir("/")
    (outcome,) = reweight_file(gw150914 / "result.hdf5")
    assert max(outcome.record["proof"]["largest_errors"].values()) < 1e-6
    found = read_analyses(gw150914 / "result.hdf5")[0].read(COLUMNS)
    reference = pd.read_csv(gw150914 / "reference.csv", index_col="row")
    ours = found.loc[reference.index]
    assert (ours[STD] / reference[STD] - 1).abs().max() < 0.01
    assert (ours[MEAN] / ours[STD] - reference[MEAN] / reference[STD]).abs().max() < 0.03

    from pesummary.io import read

    strain = dict.fromkeys(("H1", "L1"), gw150914 / "strain")
    reweight_file(gw150914 / "pesummary.h5", strain=strain)
    opened = read(str(gw150914 / "pesummary.h5")).samples_dict
    assert list(opened) == ["C01:IMRPhenomXPHM", "C01:Mixed"]
    for samples in opened.values():
        assert_columns(samples.to_pandas(), found, 1e-9)


def test_hdf5_gains_the_columns_and_the_record_and_nothing_else(result, data):
    before = builders.hdf5_content(result)
    (outcome,) = reweight_file(result, **data)
    after = builders.hdf5_content(result)
    added = {"meta_data/bilby_memory_hier", *(f"posterior/{name}" for name in builders.WRITTEN)}
    assert set(after) - set(before) == added and all(after[key] == before[key] for key in before)
    record = read_analyses(result)[0].record
    assert record == outcome.record and [2, 2] in record["waveform"]["modes"]
    assert {"bilby", "lalsuite", "bilby_memory_hier"} <= set(record["packages"])
    assert names_in(result.parent) == ["result.hdf5"]


def test_json_gains_the_columns_and_the_record_and_nothing_else(run, data, tmp_path):
    before = (path := run.save(tmp_path / "result.json")).read_text()
    for _ in range(2):
        reweight_file(path, overwrite=True, **data)
        after = json.loads(path.read_text())
        del after["meta_data"]["bilby_memory_hier"]
        for name in builders.WRITTEN:
            del after["posterior"]["content"][name]
        assert json.dumps(after, indent=2) == before


def test_a_finished_file_is_skipped_unless_overwritten(run, result, data):
    reweight_file(result, **data)
    before = result.read_bytes()
    assert [outcome.status for outcome in reweight_file(result)] == ["skipped"]
    assert result.read_bytes() == before
    with h5py.File(result, "r+") as file:
        del file[f"posterior/{STD}"]
    with pytest.raises(InputError, match="some of the memory columns"):
        reweight_file(result, **data)
    reweight_file(result, overwrite=True, **data)
    assert_columns(result, run.expected)


def test_a_link_and_a_mode_are_kept(run, result, data, tmp_path):
    result.chmod(0o640)
    (link := tmp_path / "link.hdf5").symlink_to(result.name)
    reweight_file(link, **data)
    assert link.is_symlink() and stat.S_IMODE(result.stat().st_mode) == 0o640
    assert_columns(result, run.expected)


def test_a_read_only_file_can_only_be_copied(run, result, data, tmp_path):
    result.chmod(0o444)
    before = result.read_bytes()
    with pytest.raises(InputError, match="read-only"):
        reweight_file(result, **data)
    reweight_file(result, output=tmp_path / "new" / "copy.h5", **data)
    assert result.read_bytes() == before
    assert_columns(tmp_path / "new" / "copy.h5", run.expected)


@pytest.mark.parametrize("suffix", [".hdf5", ".json"])
def test_max_samples_keeps_a_seeded_subset_in_a_copy(data, tmp_path, suffix):
    run = Run.of(samples=builders.draw(9))
    path, copy = run.save(tmp_path / f"a{suffix}"), tmp_path / f"b{suffix}"
    for output in (None, path):
        with pytest.raises(InputError, match="needs a copy"):
            reweight_file(path, max_samples=3, output=output, **data)

    def kept(**options):
        (outcome,) = reweight_file(path, max_samples=3, output=copy, **options, **data)
        (analysis,) = read_analyses(copy)
        rows = analysis.read(run.posterior.columns).merge(run.posterior.join(run.expected))
        assert_columns(analysis, rows)
        return outcome.status, rows.mass_1.tolist()

    status, first = kept()
    assert status == "done" and len(set(first)) == 3 and kept() == ("skipped", first)
    with pytest.raises(InputError, match="exists, .* --overwrite"):
        kept(seed=1)
    assert kept(seed=1, overwrite=True)[1] != first


def test_a_copy_never_replaces_another_file_or_changes_format(result, data, tmp_path):
    (other := tmp_path / "other.hdf5").write_text("notes")
    with pytest.raises(InputError, match="--overwrite"):
        reweight_file(result, output=other, **data)
    assert other.read_text() == "notes"
    with pytest.raises(InputError, match="keeps its format"):
        reweight_file(result, output=tmp_path / "copy.json", **data)


def test_a_finished_file_is_copied_without_its_data(run, result, data, tmp_path):
    reweight_file(result, **data)
    reweight_file(result, output=tmp_path / "copy.hdf5")
    assert_columns(tmp_path / "copy.hdf5", run.expected)


@pytest.fixture
def counted(monkeypatch):
    """The number of samples evaluated. Setting ``stop`` interrupts after so many."""
    state, original = {"count": 0, "stop": None}, evaluate.Evaluator.__call__

    def call(self, block):
        if state["stop"] is not None and state["count"] >= state["stop"]:
            raise KeyboardInterrupt
        state["count"] += len(block.samples)
        return original(self, block)

    monkeypatch.setattr(evaluate.Evaluator, "__call__", call)
    return state


@pytest.mark.parametrize("torn", [min, max], ids=["products", "slides"])
def test_an_interrupted_run_resumes_but_not_with_other_settings(data, tmp_path, counted, torn):
    run = Run.of(samples=builders.draw(20))
    path = run.save(tmp_path / "result.hdf5")
    counted["stop"] = 9
    with pytest.raises(KeyboardInterrupt):
        reweight_file(path, **data)
    log = torn(tmp_path.glob(".*/*.rows"), key=os.path.getsize)
    log.write_bytes(log.read_bytes()[:-5])
    counted.update(count=0, stop=None)
    (resumed,) = reweight_file(path, **data)
    assert counted["count"] == 12 and names_in(tmp_path) == ["result.hdf5"]
    assert_columns(path, run.expected)

    counted.update(count=0, stop=9)
    with pytest.raises(KeyboardInterrupt):
        reweight_file(path, overwrite=True, roll_off=0.21, **data)
    counted.update(count=0, stop=None)
    (whole,) = reweight_file(path, overwrite=True, **data)
    assert counted["count"] == 20 and names_in(tmp_path) == ["result.hdf5"]
    assert resumed.record["slides"] == whole.record["slides"] != {}


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError, RuntimeError])
def test_a_failure_while_writing_loses_nothing(run, result, data, counted, monkeypatch, failure):
    def fail(*_):
        raise failure

    before = result.read_bytes()
    with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, InputError)):
        patch.setattr(columns, "_copy_member", fail)
        reweight_file(result, **data)
    assert result.read_bytes() == before and not list(result.parent.glob("*draft*"))
    reweight_file(result, **data)
    assert counted["count"] == 4
    assert_columns(result, run.expected)


def test_a_second_run_is_refused(result, data):
    with work_folder(result), pytest.raises(InputError, match="another run is reweighting"):
        reweight_file(result, **data)


def test_a_file_replaced_during_the_run_is_left_alone(result, data, monkeypatch):
    original = evaluate.Evaluator.__call__

    def call(self, block):
        os.utime(result, (0, 0))
        return original(self, block)

    monkeypatch.setattr(evaluate.Evaluator, "__call__", call)
    with pytest.raises(InputError, match="changed during the run"):
        reweight_file(result, **data)
    assert MEAN not in read_analyses(result)[0].columns
