import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bilby_memory_hier import fit_memory
from bilby_memory_hier.cli import fit, forecast
from bilby_memory_hier.core.amplitude import MEAN
from bilby_memory_hier.core.quadrature.posterior import PARAMETERS
from bilby_memory_hier.files.fit_files import check_outdir
from bilby_memory_hier.files.fit_folder import write_result
from bilby_memory_hier.files.folders import expand_files
from bilby_memory_hier.population.bounds import MemoryBounds
from bilby_memory_hier.population.priors import memory_priors
from tests.population.memory_catalogs import plain_log_likelihood, simulated_catalog, with_template

CATALOG = simulated_catalog(0, 10, 2, samples=200, right_sign=0.9, blur=0.3)
JOINT = ["--injections", "never_opened.hdf"]


def read(folder, name="summary.json"):
    return json.loads((folder / name).read_text())


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    for event in CATALOG:
        event.to_csv(folder / f"{event.attrs['name']}.csv", index=False)
    return sorted(map(str, folder.iterdir()))


@pytest.fixture(scope="module")
def fitted(files, tmp_path_factory):
    """The folder of a fit in a fresh process, with what it printed and what it imported."""
    folder = tmp_path_factory.mktemp("fit") / "new" / "folder"
    script = (
        "import sys; from bilby_memory_hier.cli.fit import main; status = main(sys.argv[1:]); "
        "print(*sys.modules, file=sys.stderr); sys.exit(status)"
    )
    command = [sys.executable, "-c", script, *files, "--outdir", str(folder)]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    return folder, run.stdout, set(run.stderr.split())


@pytest.fixture
def folder(fitted, tmp_path):
    return shutil.copytree(fitted[0], tmp_path / "moved")


def test_the_command_writes_what_the_function_finds(fitted):
    folder, printed, modules = fitted
    summary, expected = read(folder), fit_memory(CATALOG).summary
    assert (summary["n_events"], summary["format_version"]) == (10, 2)
    for name in PARAMETERS:
        assert summary[name] == pytest.approx(expected[name])
    assert "mu_memory in [-100, 100], sigma_memory in [0, 100]" in printed
    assert "General relativity (1, 0) is allowed" in printed
    assert "pandas" in modules and not {"gwpopulation", "jax", "numba"} & modules


def test_bilby_opens_and_resaves_the_result(fitted, tmp_path):
    import bilby

    result = bilby.read_in_result(fitted[0] / "memory_result.json")
    assert result.search_parameter_keys == ["mu_memory", "sigma_memory"]
    assert (result.priors["mu_memory"].minimum, result.priors["sigma_memory"].maximum) == (
        -100,
        100,
    )
    assert result.log_bayes_factor == read(fitted[0])["memory_only"]["log_bayes_factor"]
    for name in PARAMETERS:
        below = result.posterior[name] < read(fitted[0])[name]["upper"]
        assert below.mean() == pytest.approx(0.84, abs=0.015)
    for row in result.posterior.head(10).itertuples():
        exact = plain_log_likelihood(CATALOG, np.array([row.mu_memory]), [row.sigma_memory])
        assert row.log_likelihood == pytest.approx(exact[0, 0], abs=1e-3)
        assert row.log_prior == pytest.approx(-np.log(200 * 100))
    result.save_to_file(str(tmp_path / "again.hdf5"))
    assert bilby.read_in_result(tmp_path / "again.hdf5").posterior.shape == result.posterior.shape


def test_a_forecast_needs_only_the_folder_and_a_new_fit_discards_it(folder, files, capsys):
    assert forecast.main([str(folder), "--rates", "250"]) == 0
    assert "years at 250/yr" in capsys.readouterr().out
    assert "Direct simulation" in (folder / "report.html").read_text()
    width = (read(folder)["mu_memory"]["upper"] - read(folder)["mu_memory"]["lower"]) / 2
    assert read(folder, "forecast.json")["recipe"]["memory-only"]["mu_half_width"] == width

    bounds = ["--mu-bounds", "-1e1", ".5", "--sigma-bounds", "0", "20"]
    assert fit.main([*files, "--outdir", str(folder), *bounds]) == 0
    assert not list(folder.glob("forecast.*"))
    assert read(folder)["bounds"] == {"mu_memory": [-10, 0.5], "sigma_memory": [0, 20]}
    assert "reaches the edge at mu_memory = 0.5" in capsys.readouterr().out
    assert "The answer depends on the prior bounds" in (folder / "report.html").read_text()


def test_scaled_bounds_are_table_1s_for_the_template_asked_for(tmp_path, capsys):
    for event in CATALOG[:3]:
        completed = with_template(event, "completed", shift=30)
        completed.to_csv(tmp_path / f"{event.attrs['name']}.csv", index=False)
    options = ["--outdir", str(tmp_path), "--scaled-bounds", "--template", "paper"]
    assert fit.main([str(tmp_path), *options]) == 0
    assert (read(tmp_path)["template"], read(tmp_path)["paper"]) == ("paper", None)
    assert "with the paper's template" not in capsys.readouterr().out
    limit = 1.5 * max(event[MEAN].abs().max() for event in CATALOG[:3])
    assert MemoryBounds(*read(tmp_path)["bounds"].values()).mu == pytest.approx((-limit, limit))


@pytest.mark.parametrize(
    "options, message",
    [
        (["--mu-bounds", "3", "1"], "bounds of mu_memory"),
        (["--sigma-bounds", "-1", "1"], "cannot be negative"),
        (["--scaled-bounds", "--mu-bounds", "0", "1"], "sets both ranges"),
        (["--sampler", "dynesty"], "--sampler is for a joint fit"),
        ([*JOINT, "--chains", "1"], "--chains must be 2 or more"),
        ([*JOINT, "--draws", "0"], "--draws must be 4 or more"),
        ([*JOINT, "--max-variance", "nan"], "--max-variance must be positive"),
        ([*JOINT, "--target-acceptance", "1"], "between 0 and 1"),
        ([*JOINT, "--sampler", "NUTS", "--backend", "cupy"], "gpu"),
        (["missing.csv"], "missing.csv does not exist"),
    ],
)
def test_bad_options_leave_an_earlier_fit_alone(options, message, files, folder, capsys):
    before = read(folder)
    assert fit.main([*files, *options, "--outdir", str(folder)]) == 1
    assert message.lower() in capsys.readouterr().err.lower()
    assert read(folder) == before


def test_another_programs_files_are_not_replaced(files, tmp_path, capsys):
    (tmp_path / "summary.json").write_text('{"mine": 1}')
    assert fit.main([*files, "--outdir", str(tmp_path)]) == 1
    assert "will not be replaced" in capsys.readouterr().err
    assert fit.main([*files, "--outdir", str(tmp_path / "summary.json")]) == 1
    assert "is a file" in capsys.readouterr().err
    assert read(tmp_path) == {"mine": 1}


def edit_summary(**changes):
    return lambda folder: (folder / "summary.json").write_text(json.dumps(read(folder) | changes))


@pytest.mark.parametrize(
    "damage, message",
    [
        (shutil.rmtree, "there is no such folder"),
        (lambda folder: (folder / "summary.json").unlink(), "is not a fit"),
        (lambda folder: (folder / "summary.json").write_text("{"), "is damaged"),
        (lambda folder: (folder / "summary.json").write_text("[]"), "was not written by"),
        (lambda folder: (folder / "fit_data.npz").unlink(), "missing or damaged"),
        (lambda folder: (folder / "fit_data.npz").write_bytes(b"PK\3\4"), "missing or damaged"),
        (lambda folder: np.savez(folder / "fit_data.npz", other=[1]), "damaged"),
        (edit_summary(format_version=3), "format version 3"),
        (edit_summary(mu_memory={"median": 1}), "has been changed"),
    ],
)
def test_a_folder_that_is_not_a_fit_is_refused(damage, message, folder, capsys):
    damage(folder)
    assert forecast.main([str(folder)]) == 1
    assert message in capsys.readouterr().err


def test_half_widths_alone_give_the_recipe(capsys):
    published = ["--mu-half-width", "4.13", "--variance-half-width", "25.5", "--n-events", "152"]
    assert forecast.main(published) == 0
    assert capsys.readouterr().out.split()[-3:] == ["2,590", "14", "5.2"]
    assert forecast.main([]) == 1
    for option in ("--mu-half-width", "--variance-half-width", "--rates", "--gain"):
        with pytest.raises(SystemExit):
            forecast.main([*published, option, "-2"])
        assert "must be a positive number" in capsys.readouterr().err


def test_a_result_that_bilby_fails_to_save_is_an_error(folder, tmp_path):
    with pytest.raises(OSError, match="could not write"):
        write_result(folder, tmp_path, memory_priors(), meta_data={"not JSON": {1, 2}})


# Each child of a fresh process meets one accident, when all but the report has been written.
ACCIDENTS = """
import os, resource, signal, sys
import bilby.core.result
from bilby_memory_hier.cli import fit, forecast
from bilby_memory_hier.report import outputs
root, *files = sys.argv[1:]
for accident in ("SIGTERM", "SIGKILL", "full", "forecast"):
    folder = f"{root}/{accident}"
    if os.fork() == 0:
        if accident == "full":
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        else:
            number = getattr(signal, accident, signal.SIGKILL)
            outputs.write_report = lambda *_: os.kill(os.getpid(), number)
        if accident == "forecast":
            os._exit(forecast.main([folder]))
        os._exit(fit.main([*files, "--outdir", folder]))
    print(accident, os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


def test_a_signal_or_a_full_disk_leaves_the_earlier_fit_whole(fitted, files, tmp_path):
    def contents(folder):
        return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}

    expected = {"SIGTERM": "-15", "SIGKILL": "-9", "full": "1", "forecast": "-9"}
    for name in expected:
        shutil.copytree(fitted[0], tmp_path / name)
    command = [sys.executable, "-c", ACCIDENTS, str(tmp_path), *files[:5]]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert dict(map(str.split, run.stdout.splitlines())) == expected
    for name, status in expected.items():
        # Only a kill leaves the hidden folder of drafts, which the next run clears.
        drafts = {".bilby_memory_fit": False} if status == "-9" else {}
        assert contents(tmp_path / name) == contents(fitted[0]) | drafts
        check_outdir(tmp_path / name)
        assert contents(tmp_path / name) == contents(fitted[0])


def test_a_fit_among_its_events_is_not_taken_for_one(folder, files):
    copies = [Path(shutil.copy(file, folder)) for file in files]
    assert expand_files(folder) == expand_files(folder / "*.csv") == copies


def test_a_file_in_the_way_is_found_before_any_event_is_read(tmp_path, capsys):
    (tmp_path / "posterior.pdf").write_text("mine")
    assert fit.main(["never_opened.csv", "--outdir", str(tmp_path)]) == 1
    assert "holds posterior.pdf" in capsys.readouterr().err
