"""A second run in a folder, after the options, the servers or the user's files have changed."""

import shutil

import h5py
import pytest

from bilby_memory_hier import InputError, run_catalog
from bilby_memory_hier.core.errors import PassingTrouble
from bilby_memory_hier.files.results.read import read_analyses
from tests.release import simulated

EVENT, XO4A, XPHM = "GW190521_074359", "C01:IMRPhenomXO4a", "C01:IMRPhenomXPHM"
NAME = f"IGWN-GWTC2p1-v2-{EVENT}_PEDataRelease_mixed_cosmo.h5"
RECORD = 6513631
# The cleaned H1 strain over the open one, so that only the frame passes the proof.
FRAME_GAIN = 1.2


@pytest.fixture
def rerun(server, fitted, tmp_path):
    """Runs as far as the fit, with ``records`` as the user's table. Returns the fit's catalog."""

    def rerun(records="", **options):
        (table := tmp_path / "records.toml").write_text(records)
        options = dict(events=EVENT, max_samples=2, memory_only=True, progress=False) | options
        with pytest.raises(KeyboardInterrupt):
            run_catalog("GWTC-3", tmp_path / "run", mirror=server.url, records=table, **options)
        return fitted[-1]

    return rerun


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "run" / "events" / "GWTC-2.1_2" / NAME


def with_a_better_label(source, target, is_cleaned=False):
    """The same run, under a label that comes first."""
    with h5py.File(shutil.copy(source, target), "r+") as file:
        file.copy(XPHM, XO4A)
        if is_cleaned:
            config, samples = file[XO4A]["config_file/config"], file[XO4A]["posterior_samples"]
            del config["channel-dict"]
            config["channel-dict"] = [b"{H1:CLEAN_T1700406_v4,L1:CLEAN}"]
            for name in ("H1_matched_filter_snr", "H1_matched_filter_snr_abs"):
                samples[name] *= FRAME_GAIN
    return target


@pytest.mark.parametrize("remedy", ["file", "record"])
def test_a_label_that_lacked_its_frame_is_tried_once_there_is_one(
    server, rerun, copy, tmp_path, monkeypatch, remedy
):
    files = server.records[RECORD]
    files[NAME] = with_a_better_label(files[NAME], tmp_path / "served.h5", is_cleaned=True)
    assert "not the paper's choice" in rerun().warnings[-1]
    written = copy.stat().st_mtime_ns
    # Neither the working directory's folder `strain` nor a record without the frame is a remedy.
    monkeypatch.chdir(tmp_path / "run")
    records = '[samples."GWTC-2.1"]\nframes = 5546680'
    assert rerun(records).posteriors[0].attrs["label"] == XPHM
    assert copy.stat().st_mtime_ns == written
    folder = tmp_path / "run"
    options = dict(events=EVENT, max_samples=2, memory_only=True, records=tmp_path / "records.toml")
    estimate = run_catalog("GWTC-3", folder, mirror=server.url, dry_run=True, **options).estimate
    assert [event.status for event in estimate.events] == ["done"]

    span = f"{int(simulated.TIMES[EVENT]) - 4}-{simulated.LENGTH}.hdf5"
    (strain,) = (path for path in server.event_strain if path.match(f"H-*{span}"))
    frame = shutil.copy(strain, tmp_path / f"H-H1_T1700406_v4-{span}")
    with h5py.File(frame, "r+") as file:
        file["strain/Strain"][:] *= FRAME_GAIN
    if remedy == "file":
        shutil.copy(frame, "downloads")
    else:
        server.records[1], records = {frame.name: frame}, records.replace("5546680", "1")
    found = rerun(records)
    assert found.posteriors[0].attrs["label"] == XO4A
    assert not any("not the paper's choice" in each for each in found.warnings)
    (earlier,) = (folder / "events" / "replaced").rglob(NAME)
    assert read_analyses(earlier)[0].label == XPHM


def test_an_event_follows_its_record(server, rerun, copy, tmp_path):
    rerun()
    written = copy.stat().st_mtime_ns
    server.records[1] = {NAME: server.records[RECORD][NAME]}
    rerun('[samples."GWTC-2.1"]\nrecords = 1')
    assert copy.stat().st_mtime_ns == written
    server.records[2] = {NAME: with_a_better_label(server.records[1][NAME], tmp_path / "v3.h5")}
    assert rerun('[samples."GWTC-2.1"]\nrecords = 2').posteriors[0].attrs["label"] == XO4A


def test_a_copy_made_by_hand_must_pass_the_mass_cut(server, rerun, tmp_path):
    (folder := tmp_path / "run" / "events" / "GWTC-3_2").mkdir(parents=True)
    (light,) = (path for name, path in server.records[8177023].items() if simulated.LIGHT in name)
    shutil.copy(light, folder)
    found = rerun(events=[EVENT, simulated.LIGHT])
    (reason,) = (each["reason"] for each in found.left_out if each["name"] == simulated.LIGHT)
    assert simulated.LEFT_OUT[simulated.LIGHT] in reason and len(found.posteriors) == 1


def test_a_dag_for_the_fit_alone_has_its_injections(server, rerun, tmp_path):
    rerun()
    run_catalog(
        "GWTC-3", tmp_path / "run", events=EVENT, max_samples=2, mirror=server.url, condor=True
    )
    assert list(tmp_path.glob("run/downloads/*bbhpop*"))


def test_a_busy_server_does_not_choose_the_injections(server, tmp_path):
    """The second record of O1 to O3 holds O3 alone."""
    server.faults["7890398$"] = [503] * 5
    with pytest.raises(PassingTrouble, match="7890398 answered 503"):
        run_catalog("GWTC-3", tmp_path, mirror=server.url)
    assert not server.asked("/content")


def test_another_releases_download_does_not_stand_in(server, tmp_path):
    """GWTC-4.0's files have names that fit GWTC-4.1's pattern."""
    event = "GW230606_004305"
    server.events = [each for each in server.events if each["name"] != event]
    server.events += [simulated.listed(event, v, f"GWTC-4.{v - 1}", 0.1) for v in (1, 2)]
    options = dict(events=event, memory_only=True, mirror=server.url)
    run_catalog("GWTC-4.0", tmp_path, condor=True, **options)
    server.faults["20275769$"], server.records[20275769] = [503] * 5, {}
    (problem,) = run_catalog("GWTC-4.1", tmp_path, dry_run=True, **options).estimate.problems
    assert isinstance(problem, PassingTrouble)


@pytest.mark.parametrize("name", ["GWTC-4.0", "GWTC-4.1"])
def test_a_list_from_before_the_release_is_refused(server, tmp_path, name):
    server.events = [each for each in server.events if not name <= each["catalog"] < "GWTC-9"]
    with pytest.raises(InputError, match=f"lists no event of {name}"):
        run_catalog(name, tmp_path, mirror=server.url, memory_only=True, condor=True)
    assert not (tmp_path / "event_list.csv").exists()


def test_a_discovery_paper_does_not_hide_an_empty_run(server, rerun):
    server.events.append(simulated.listed("GW170104", 1, "O1_O2-Preliminary", 0.1, 1167559936.6))
    assert "The event list has no event in O2," in rerun().warnings[-1]
