import functools
import os
import re
import shlex
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import scipy.stats

from bilby_memory_hier import MemoryBounds
from bilby_memory_hier.cli import reweight_job
from bilby_memory_hier.cli.reweight import build_parser, main
from bilby_memory_hier.core.amplitude import COLUMNS, MEAN
from bilby_memory_hier.core.columns import template_columns
from bilby_memory_hier.event.compute import evaluate
from bilby_memory_hier.event.compute.summary import AMPLITUDE_BOUNDS
from bilby_memory_hier.files.results.read import read_analyses
from tests.event import builders
from tests.event.builders import Run, arguments_for, assert_columns
from tests.event.conftest import data, offline, result, run  # noqa: F401
from tests.manual import ROOT, python_blocks

# ruff: noqa: F811


def test_the_summary_has_the_events_numbers_to_their_known_digits(result, data, capsys):
    assert main([*arguments_for(data), str(result)]) == 0
    out, err = capsys.readouterr()
    (analysis,) = read_analyses(result)
    mean, std, log_w = analysis.read(template_columns("completed")).to_numpy().T
    grid = np.linspace(-100, 100, 40001)
    density = (np.exp(log_w) * scipy.stats.norm.pdf(grid[:, None], mean, std)).sum(axis=1)
    below = np.cumsum(density) / density.sum()
    median, lower, upper = np.interp([0.5, 0.16, 0.84], below, grid)
    expected = [
        np.median(1 / std),
        np.log(np.interp(1, grid, density) / np.interp(0, grid, density)),
        *(median, upper - median, lower - median),
        1 - np.interp(0, grid, below),
    ]
    status, name, samples, effective, *cells = out.splitlines()[1].split()
    assert (status, name, samples, cells[-1]) == ("done", str(result), "4", "proven")
    for cell, value in zip(cells, expected, strict=False):
        decimals = len(cell.partition(".")[2])
        assert decimals < 4 and float(cell) == pytest.approx(value, abs=0.6 * 10**-decimals)
    summary = analysis.record["summary"]
    assert summary["log_bayes_factor"] == pytest.approx(expected[1], abs=1e-8)
    assert summary["amplitude"]["median"] == pytest.approx(expected[2], abs=0.01)
    assert MemoryBounds().mu == AMPLITUDE_BOUNDS
    assert "4/4" in err


def test_a_folder_with_bad_files_ends_in_a_table_and_a_failure(run, data, tmp_path, capsys):
    (folder := tmp_path / "catalog").mkdir()
    whole = run.save(folder / "b_good.hdf5").read_bytes()
    (folder / "a_cut.hdf5").write_bytes(whole[: len(whole) // 2])
    (folder / "c_cut.json").write_text(run.save(folder / "d_good.json").read_text()[:-500])
    (folder / "e_empty.h5").touch()
    (folder / "f_settings.json").write_text('{"a": 1}')
    arguments = [str(folder), "--outdir", str(tmp_path / "out"), *arguments_for(data)]
    for second in ("done", "skipped"):
        assert main(arguments) == 1
        out, err = capsys.readouterr()
        statuses = re.findall(r"^(done|skipped|failed) ", out, re.MULTILINE)
        assert statuses == ["failed", second, "failed", second, "failed", "skipped"]
        assert err.count("truncated or damaged") == 2 and "e_empty.h5 is empty" in err
    assert sorted(os.listdir(tmp_path / "out")) == ["b_good.hdf5", "d_good.json"]
    assert_columns(tmp_path / "out" / "d_good.json", run.expected)


def test_an_untrustworthy_reweighting_is_said_and_recorded(tmp_path, capsys):
    detectors = builders.interferometers()
    for each in detectors:
        each.power_spectral_density.psd_array = each.power_spectral_density.psd_array / 1e5
    detectors.to_pickle(str(tmp_path), "loud")
    path = Run.of(builders.likelihood(detectors), builders.draw(10)).save(tmp_path / "a.hdf5")
    assert main([str(path), "--data-dump", str(tmp_path / "loud_H1L1.pkl")]) == 0
    assert "NOT TRUSTWORTHY" in capsys.readouterr().out
    assert read_analyses(path)[0].record["summary"]["trustworthy"] is False


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("absent.hdf5", "absent.hdf5 does not exist"),
        ("notes.txt", "notes.txt is not a bilby result"),
        ("empty", "empty holds no file ending in .h5"),
        ("result.hdf5 --strain strain.hdf5", "--strain takes a detector and a value"),
        ("result.hdf5 --psd H1=a H1=b", "gives H1 more than once"),
        ("result.hdf5 --minimum-frequency low", "takes a frequency in Hz"),
        ("result.hdf5 --waveform-argument flag", "takes KEY=VALUE"),
        ("result.hdf5 notes.txt --output x.hdf5", "--output takes one file"),
        ("notes.txt empty/notes.txt --outdir out", "would both be written"),
        ("result.hdf5 --psd {psd}", "cannot be reached. Download it"),
        ("result.hdf5 --psd {psd} --strain H1=no L1=no", "H1 strain file no does not exist"),
        ("result.hdf5 --psd {psd} --strain H1={L1} L1={H1}", "holds the strain of L1"),
        ("result.hdf5 --psd {psd} --strain H1=notes.txt L1={L1}", "cannot be read as GWOSC"),
        ("result.hdf5 --psd {psd} --strain H1={H1} L1={L1} --roll-off 3", "does not fit"),
        ("result.hdf5 --psd {psd} --strain H1={H1} L1={L1} --minimum-frequency 600", "no freq"),
        ("result.hdf5 --condor 'a b'", "HTCondor cannot take the path"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(
    result, data, monkeypatch, capsys, arguments, message
):
    monkeypatch.chdir(result.parent)
    (result.parent / "notes.txt").write_text("some notes\n")
    (result.parent / "empty").mkdir()
    (result.parent / "empty" / "notes.txt").write_text("more notes\n")
    before = result.read_bytes()
    psd = " ".join(f"{name}={path}" for name, path in data["psd"].items())
    assert main(shlex.split(arguments.format(psd=psd, **data["strain"]))) == 1
    assert message in capsys.readouterr().err
    assert result.read_bytes() == before
    assert sorted(os.listdir()) == ["empty", "notes.txt", "result.hdf5"]


def test_help_imports_nothing_heavy():
    script = (
        "import sys, bilby_memory_hier.cli.reweight; print({'numpy', 'bilby'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_pool_frees_the_file_and_resumes(run, data, tmp_path, capsys, how):
    rows = np.arange(160) % 4
    path = run.save(tmp_path / "a.hdf5", run.posterior.iloc[rows])
    before, arguments = path.read_bytes(), [str(path), *arguments_for(data)]
    command = [sys.executable, "-m", "bilby_memory_hier.cli.reweight", *arguments, "--npool", "2"]
    # A suite that runs in a shell's background ignores SIGINT, and so would its children.
    heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        while min((log.stat().st_size for log in tmp_path.glob(".*/*.rows")), default=0) < 1000:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        process.send_signal(how)
        # The pipe closes only when the workers have gone too.
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode in (-signal.SIGKILL, 130) and path.read_bytes() == before
    assert main(arguments) == 0
    assert int(re.search(r"(\d+)/160", capsys.readouterr().err)[1]) >= 9
    assert_columns(path, run.expected.iloc[rows])
    assert os.listdir(tmp_path) == ["a.hdf5"]


def test_the_dags_jobs_split_an_event_and_give_the_same_columns(run, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    label = 'C01:"odd" $(label)'
    labels = {
        label: builders.summary_label(run.posterior),
        "bad": builders.summary_label(run.posterior, {}),
    }
    path = builders.write_summary(tmp_path / "it's a $(file).h5", labels)
    options = ["--samples-per-job", "3", "--condor-option", "accounting_group=test"]
    assert main([path.name, "--condor", "dag", *options, *arguments_for(data)]) == 0
    assert MEAN not in read_analyses(path)[0].columns

    dag = (tmp_path / "dag" / "memory.submit").read_text()
    submits = "".join(file.read_text() for file in tmp_path.glob("dag/submit/*"))
    assert "odd" not in dag + submits and "$(file)" not in dag + submits
    assert submits.count("accounting_group = test") == 5
    assert re.search(r"Parent( rows_\d_arg_0){4} Child write_0_arg_0", dag)
    jobs = [shlex.split(line)[2:] for line in re.findall(r'ARGS="(.*)"', dag)]
    monkeypatch.chdir("/")
    assert [reweight_job.main(job) for job in jobs[:0:-1]] == [0] * 4
    monkeypatch.delattr(evaluate.Evaluator, "__call__")
    assert reweight_job.main(jobs[0]) == 1
    assert read_analyses(path)[0].record["slides"]["completed"]["samples"] == len(run.posterior)
    assert_columns(read_analyses(path)[0], run.expected)


def test_a_new_dag_does_not_inherit_the_last_ones_state(result, tmp_path, capsys):
    arguments, dag = [str(result), "--condor", str(tmp_path)], tmp_path / "memory.submit"
    assert main(arguments) == 0
    jobs = (tmp_path / "jobs.json").read_text()
    for suffix in ("lock", "rescue001", "condor.sub", "lib.out", "dagman.log", "dagman.out"):
        dag.with_suffix(f".submit.{suffix}").touch()
    assert main([*arguments, "--samples-per-job", "1"]) == 1
    assert "is running" in capsys.readouterr().err and (tmp_path / "jobs.json").read_text() == jobs
    dag.with_suffix(".submit.lock").unlink()
    assert main(arguments) == 0
    assert [path.name for path in tmp_path.glob("memory.submit.*")] == ["memory.submit.dagman.out"]


def test_the_manuals_python_runs(run, result, data, monkeypatch):
    monkeypatch.chdir(result.parent)
    names = {"result": run.result(), "likelihood": run.likelihood, "data_files": data}
    for block in python_blocks("reweighting.md") + python_blocks("format.md"):
        exec(block, names)
    assert_columns(names["reweighted"].posterior, run.expected)
    assert names["record"]["proof"]["proven"]


def test_the_manual_lists_every_option_and_every_entry_of_the_record(result, data):
    manual = "".join(
        (ROOT / "docs" / page).read_text() for page in ("reweighting.md", "release-files.md")
    )
    for option in set(re.findall(r"--[a-z-]+", build_parser().format_help())) - {"--help"}:
        assert f"`{option}" in manual
    main([str(result), *arguments_for(data)])
    record, page = read_analyses(result)[0].record, (ROOT / "docs" / "format.md").read_text()
    for part in ("settings", "waveform", "proof", "summary"):
        assert [key for key in [*record, *record[part], *COLUMNS] if f"`{key}`" not in page] == []
