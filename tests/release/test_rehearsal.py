"""The dress rehearsal: bilby_memory_catalog on a simulated release, from its name to its report."""

import html
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

from bilby_memory_hier import InputError, run_catalog
from bilby_memory_hier.cli import catalog, catalog_job, reweight_job
from bilby_memory_hier.core.errors import PassingTrouble
from bilby_memory_hier.core.joint import backends
from bilby_memory_hier.files.progress import RowLog
from bilby_memory_hier.files.results.read import read_analyses
from bilby_memory_hier.release import supplies
from bilby_memory_hier.release.folder import RunFolder
from tests.event.builders import WRITTEN
from tests.release import simulated
from tests.release.conftest import point_at
from tests.release.services import Services

SHORT_CHAINS = "--chains 2 --warmup 12 --draws 15"
GLITCHY, EARLIER_LAL = "GW191109_010717", "GW230606_004305"


def command(server, outdir, options="", release="GWTC-4.0"):
    given = [release, "--outdir", str(outdir), "--mirror", server.url, "--no-progress"]
    return catalog.main(given + shlex.split(options))


def copies(outdir):
    found = (read_analyses(path)[0] for path in outdir.glob("events/*/[!.]*"))
    return {re.search(r"GW\d{6}_\d{6}", each.path.name)[0]: each for each in found}


def assert_same_columns(outdir, reference):
    expected = copies(reference)
    for name, copy in copies(outdir).items():
        np.testing.assert_allclose(copy.read(WRITTEN), expected[name].read(WRITTEN), rtol=1e-9)


@pytest.fixture(scope="module")
def rehearsal(release, tmp_path_factory):
    """The joint fit's chains are far too short, so it is written and said to have failed."""
    outdir = tmp_path_factory.mktemp("rehearsal")
    with Services(*release.served) as server, pytest.MonkeyPatch.context() as patch:
        point_at(server, patch)
        patch.setattr(supplies, "has_pyseobnr", lambda: False)
        for where in ("event-versions$", "8177023$", "cosmo.h5/content", r"OSC.*\.hdf5"):
            server.faults[where] = [(429, 0), 503, "cut"]
        status = command(server, outdir, f"--npool 2 --drop-downloads {SHORT_CHAINS}")
        assert "LAL_DATA_PATH" not in os.environ
    assert status == catalog.FAILED_FIT and not any(server.faults.values())
    return outdir, json.loads((outdir / "summary.json").read_text()), server


@pytest.fixture
def resumed(rehearsal, tmp_path, monkeypatch):
    """A copy of the finished run's folder, with the same models absent whatever is installed."""
    monkeypatch.setattr(supplies, "has_pyseobnr", lambda: False)
    monkeypatch.delenv("LAL_DATA_PATH", raising=False)
    return Path(shutil.copytree(rehearsal[0], tmp_path / "run"))


def test_the_amplitude_is_recovered(rehearsal, release):
    outdir, summary, _ = rehearsal
    shared = summary["shared_amplitude"]
    error = (shared["upper"] - shared["lower"]) / 2
    assert error < 0.3 and abs(shared["median"] - simulated.AMPLITUDE) < 2 * error
    assert summary["paper"]["shared_amplitude"]["median"] > shared["median"] + 0.1
    mean = summary["memory_only"]["mu_memory"]
    assert mean["lower"] < simulated.AMPLITUDE < mean["upper"]
    assert summary["analysis"] == "joint" and summary["template"] == "completed"
    assert set(json.loads((outdir / "forecast.json").read_text())["recipe"]) == {
        *("joint", "memory-only")
    }


def test_each_event_has_the_best_label_that_can_be_proven(rehearsal, release):
    outdir, summary, _ = rehearsal
    assert {event["name"]: event["label"] for event in summary["events"]} == release.labels
    assert all(event["proven"] for event in summary["events"])
    records = {name: copy.record for name, copy in copies(outdir).items()}
    for name, record in records.items():
        assert record["settings"]["guessed"]["undo_decimation"]
        if name < "GW2":
            assert record["settings"]["guessed"]["PhenomXHMReleaseVersion"] == 122019
            assert record["proof"]["window_factor"] != "not applied"
    assert "T1700406" in records[GLITCHY]["sources"]["H1"]["strain"]
    assert list(records[EARLIER_LAL]["passed_over"]) == ["C00:NRSur7dq4", "C00:SEOBNRv5PHM"]


def test_the_report_accounts_for_every_event(rehearsal):
    outdir, summary, _ = rehearsal
    page = html.unescape((outdir / "report.html").read_text())
    reasons = {event["name"]: event["reason"] for event in summary["left_out"]}
    assert reasons.keys() == simulated.LEFT_OUT.keys()
    for name, words in simulated.LEFT_OUT.items():
        assert words in reasons[name] and reasons[name] in page
    for words in (
        "all the events through GWTC-4.0",
        "C01:SEOBNRv4PHM was passed over: this label comes from RIFT",
        f"not the paper's choice for {EARLIER_LAL}, since C00:SEOBNRv5PHM .*pip install",
        "NRSur7dq4_v1.0.h5 cannot be found",
        "The files of GW150914 do not record all of their priors",
        "sampled with lalsimulation 6.1.0",
    ):
        assert re.search(words, page)
    assert summary["cuts"]["whole_release"] and summary["cuts"]["mass_cut"] == 3


def test_only_what_is_needed_is_downloaded_and_it_is_dropped(rehearsal, release):
    outdir, _, server = rehearsal
    names = {request.split("/")[-2] for request in server.asked("/content")}
    served = {name: path for files in release.records.values() for name, path in files.items()}
    assert not [name for name in names if served[name] == release.junk or "nocosmo" in name]
    kept = {path.name for path in (outdir / "downloads").iterdir()}
    assert kept == {name for name in names if name.startswith(("mixture", "NRSur"))}
    assert all(len(copy.siblings) == 1 for copy in copies(outdir).values())


def test_a_finished_run_needs_no_network_and_does_nothing(rehearsal, resumed, fitted, capsys):
    closed = type("Closed", (), {"url": os.environ["GWOSC_SERVER_URL"]})
    (resumed / "forecast.json").unlink()
    assert command(closed, resumed, SHORT_CHAINS) == catalog.FAILED_FIT
    assert not fitted and "Joint fit of" in capsys.readouterr().out
    assert (resumed / "forecast.json").read_text() == (rehearsal[0] / "forecast.json").read_text()
    # Other settings are another fit.
    assert command(closed, resumed, "--memory-only") == 130 and fitted


def test_a_dry_run_counts_and_writes_nothing(server, release, tmp_path, capsys):
    assert command(server, tmp_path / "run", "--dry-run") == 0
    printed = capsys.readouterr().out
    assert (
        not server.asked("/content") and not server.asked(".hdf5") and not any(tmp_path.iterdir())
    )
    wanted = (*release.labels, simulated.LIGHT, "mixture-semi")
    size = sum(
        path.stat().st_size
        for files in release.records.values()
        for name, path in files.items()
        if path != release.junk and "nocosmo" not in name and any(each in name for each in wanted)
    )
    count, gigabytes = re.search(r"(\d+) events, (\S+) GB .* core-hours", printed).groups()
    assert (int(count), float(gigabytes)) == (len(wanted) - 1, pytest.approx(size / 1e9, rel=0.005))


def test_a_failed_event_is_named_and_blocks_the_fit(server, resumed, fitted, capsys):
    copies(resumed)[GLITCHY].path.unlink()
    shutil.rmtree(resumed / "strain")
    del server.records[5546680]
    assert command(server, resumed) == 1 and not fitted
    error = capsys.readouterr().err
    assert re.search(f"{GLITCHY}: the glitch-subtracted frame with H1:.*5546680.* by hand", error)
    assert error.endswith(f"--ignore {GLITCHY}\n")

    assert command(server, resumed, f"--ignore {GLITCHY}") == 130
    (found,) = fitted
    (reason,) = (event["reason"] for event in found.left_out if event["name"] == GLITCHY)
    assert "It failed: the glitch-subtracted frame" in reason
    assert "not the whole of GWTC-4.0" in found.warnings[0] and not found.cuts["whole_release"]


def test_a_lost_network_does_not_choose_the_label(server, tmp_path):
    server.faults["14999310"] = [503] * 20
    with pytest.raises(InputError, match=f"{EARLIER_LAL}: NRSur7dq4's data file .* answered 503"):
        run_catalog("GWTC-4.0", tmp_path, events=EARLIER_LAL, mirror=server.url)
    assert not copies(tmp_path)


def test_an_event_is_done_again_once_its_model_is_there(server, resumed, monkeypatch):
    def pending():
        estimate = run_catalog("GWTC-4.0", resumed, mirror=server.url, dry_run=True).estimate
        return [event.name for event in estimate.events if event.status != "done"]

    for is_installed, names in ((False, []), (True, [EARLIER_LAL])):
        monkeypatch.setattr(supplies, "has_pyseobnr", lambda answer=is_installed: answer)
        assert pending() == names


def test_a_few_events_are_not_the_catalog_and_need_only_their_records(server, tmp_path, fitted):
    """Here the second record of O1 to O3's injections stands in for the first."""
    del server.records[7890398]
    assert command(server, tmp_path, "--events GW190521 --max-samples 5", "GWTC-3") == 130
    (found,) = fitted
    assert [(frame.attrs["name"], len(frame)) for frame in found.posteriors] == [
        ("GW190521_030229", 5)
    ]
    assert found.warnings[0].startswith("This is not the result of GWTC-3")
    assert not any("all the events" in note for note in found.notes)
    listed = {request.split("/")[3] for request in server.asked("/api/records/")}
    assert listed == {"6513631", "7890398", "7890437"}
    # That record has O3 alone.
    with pytest.raises(InputError, match="only in O3a, O3b, which leaves out GW150914"):
        run_catalog("GWTC-3", tmp_path, mirror=server.url)
    assert len(server.asked("cosmo.h5")) == 1


def test_a_missing_record_stops_the_run_before_any_download(server, tmp_path):
    del server.records[8177023]
    with pytest.raises(InputError, match=f"of {GLITCHY} cannot be found: .*8177023 answered 404"):
        run_catalog("GWTC-4.0", tmp_path, mirror=server.url)
    assert not server.asked("/content")


def test_files_on_disk_need_no_network(rehearsal, release, tmp_path, fitted):
    closed = os.environ["GWOSC_SERVER_URL"]
    options = dict(events=GLITCHY, local=release.folder, drop_downloads=True, mirror=closed)
    before = sorted(release.folder.iterdir())
    with pytest.raises(PassingTrouble, match="by hand as"):
        run_catalog("GWTC-3", tmp_path, **options)
    shutil.copy(rehearsal[0] / "event_list.csv", tmp_path)
    with pytest.raises(KeyboardInterrupt):
        run_catalog("GWTC-3", tmp_path, **options)
    assert any(re.match(f"No record gave a checksum for .*{GLITCHY}", n) for n in fitted[0].notes)
    assert_same_columns(tmp_path, rehearsal[0])
    assert sorted(release.folder.iterdir()) == before and not (tmp_path / "downloads").exists()


def test_the_usual_priors_are_not_assumed_of_o4(server, resumed, fitted, capsys):
    simulated.remove_priors(copies(resumed)[EARLIER_LAL].path)
    assert command(server, resumed) == 1
    assert re.search(f"{EARLIER_LAL}: .*cannot tell the sampling prior", capsys.readouterr().err)
    given = "--mass-prior flat-detector-components --distance-prior comoving --spin-prior component"
    assert command(server, resumed, given) == 130


def test_a_black_hole_of_the_lvks_is_spared_the_mass_cut(server, resumed, tmp_path):
    (mine := tmp_path / "mine.toml").write_text(
        f"[events.exceptions]\nblack_holes='{simulated.LIGHT}'"
    )
    estimate = run_catalog(
        "GWTC-3", resumed, records=mine, mirror=server.url, dry_run=True
    ).estimate
    assert simulated.LIGHT in [event.name for event in estimate.events]


def test_what_to_install_is_said_before_any_request(server, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(backends, "find_spec", lambda name: None)
    assert command(server, tmp_path) == 1 and not server.requests
    assert 'pip install ".[jax]"' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--local nowhere", "is not one"),
        ("--mirror zenodo.example", "takes an address"),
        ("--memory-only --draws 10", "has no use for"),
        ("--samples-per-job 5", "are for --condor"),
        ("--events GW190814", "no event of GWTC-4.0 is left"),
        ("--ignore GW990101", "--ignore names GW990101"),
        ("--condor 'a b'", "HTCondor cannot take the path"),
    ],
)
def test_bad_options_cost_no_download(server, tmp_path, capsys, options, message):
    assert command(server, tmp_path, options) == 1 and not server.asked("/content")
    assert message in capsys.readouterr().err


def test_a_second_run_in_the_folder_is_refused(server, tmp_path, capsys):
    with RunFolder(tmp_path).held():
        assert command(server, tmp_path) == 1
    assert "another run is working" in capsys.readouterr().err and not server.requests


def test_the_dag_ends_with_the_fit_and_its_jobs_need_no_network(
    server, rehearsal, release, tmp_path, fitted, monkeypatch
):
    names = ["GW190521", list(release.labels)[-1]]
    options = f"--condor --samples-per-job 8 --drop-downloads --events {' '.join(names)}"
    assert command(server, tmp_path, options) == 0 and not copies(tmp_path)
    dag = (tmp_path / "dag" / "memory.submit").read_text()
    jobs = dict(re.findall(r"(?m)^JOB (\S+) (\S+)", dag))
    (parents,) = re.findall(r"(?m)^Parent (.*) Child fit", dag)
    assert sorted(parents.split()) == sorted(job for job in jobs if job.startswith("write"))
    server.requests.clear()
    statuses = []
    for job in sorted(jobs, key=lambda name: "rwf".index(name[0])):
        _, module, *arguments = re.search(f'VARS {job} ARGS="(.*)"', dag)[1].split()
        main = {each.__name__: each.main for each in (reweight_job, catalog_job)}[module]
        with monkeypatch.context() as patch:
            patch.setenv("LAL_DATA_PATH", "")
            statuses.append(main(arguments))
    assert statuses == [0] * 6 + [130] and not server.requests
    assert len(fitted[0].posteriors) == 2 and not list(tmp_path.glob("downloads/*PEData*"))
    assert_same_columns(tmp_path, rehearsal[0])


def run_until_killed(server, outdir, options, owner, name, is_fatal):
    """In a fork, which is spared the imports. It dies in place of the call that ``is_fatal``."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # JAX's and Python's own, of forks and threads
        child = os.fork()
    if child:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    original = getattr(owner, name)

    def call(*arguments, **keywords):
        if is_fatal(*arguments):
            os.kill(os.getpid(), signal.SIGKILL)
        return original(*arguments, **keywords)

    try:
        setattr(owner, name, call)
        os._exit(command(server, outdir, options))
    finally:
        os._exit(99)


def test_a_run_killed_at_every_step_ends_as_one_that_was_not(server, rehearsal, tmp_path):
    options = f"--memory-only --drop-downloads --events GW150914 {GLITCHY} {simulated.LIGHT}"
    last, calls = tmp_path / "last", []
    outdir = tmp_path / "run"

    def is_killed(*where):
        return run_until_killed(server, outdir, options, *where) == -signal.SIGKILL

    def on_call(number):
        def is_fatal(*arguments):
            calls.append(last.write_text(str(arguments[-1])))
            return len(calls) == number

        return is_fatal

    assert is_killed(shutil, "move", on_call(1))  # A download is in, and not yet in its place.
    assert is_killed(RowLog, "append", on_call(2))
    # Every file is put in place by a rename. Each run now makes two, and dies at its third.
    kills = 0
    while ".bilby_memory_fit" not in last.read_text() and not last.read_text().endswith("pdf"):
        assert is_killed(os, "replace", lambda *paths: on_call(3)(paths)) and kills < 20
        kills += 1
    assert kills > 4
    assert command(server, outdir, options) == 0
    assert len(copies(outdir)) == 2
    assert_same_columns(outdir, rehearsal[0])
    assert not list(outdir.rglob(".*")) and not list((outdir / "downloads").iterdir())
    page = (outdir / "report.html").read_text()
    assert "This is not the result of GWTC-4.0" in page and (outdir / "forecast.json").exists()


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from bilby_memory_hier.cli.catalog import _parser; _parser().format_help();"
        "sys.exit(bool({'numpy', 'requests', 'lal'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
