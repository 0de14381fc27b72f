"""Folders that release 0.1.0 wrote from simulated events, with thinned contours and draws."""

import json
import tarfile
from pathlib import Path

import pytest

from bilby_memory_hier import InputError, forecast_catalog
from bilby_memory_hier.core.quadrature.posterior import PARAMETERS
from bilby_memory_hier.files.fit_files import check_outdir, fit_files, own_files
from bilby_memory_hier.files.fit_folder import read_folder
from bilby_memory_hier.forecast.catalog import saved_forecast
from bilby_memory_hier.population.catalog import Catalog
from bilby_memory_hier.report.figures import plot_events, plot_posterior
from bilby_memory_hier.report.forecast_figure import plot_forecast
from bilby_memory_hier.report.outputs import add_forecast, write_fit
from bilby_memory_hier.report.statements import fit_text, fit_warnings
from tests.population.memory_catalogs import simulated_catalog


@pytest.fixture
def folders(tmp_path):
    with tarfile.open(Path(__file__).with_name("fit_folders_version_1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def read(path):
    return json.loads(path.read_text())


@pytest.mark.parametrize("kind", ["memory_only", "joint"])
def test_a_forecast_is_added_and_the_fits_own_files_stay(kind, folders):
    folder = folders / kind
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    old = read(folder / "forecast.json")
    assert own_files(folder) == set(before) and old["format_version"] == 1
    assert len(plot_forecast(folder).axes) == 2
    new = add_forecast(folder)
    changed = {name for name, content in before.items() if (folder / name).read_bytes() != content}
    assert changed == {"forecast.json", "forecast.pdf", "report.html"}
    assert (
        own_files(folder) == {path.name for path in folder.iterdir()} > fit_files(kind == "joint")
    )
    page = (folder / "report.html").read_text()
    assert "format version 1" in page and page.count("<img") == (4 if kind == "joint" else 3)
    assert list(new["recipe"]) == list(old["recipe"])
    for name, recipe in new["recipe"].items():
        assert recipe["mu_half_width"] == old["recipe"][name]["mu_half_width"]
    # The catalogs are drawn in another order, which is as another seed.
    needed = [each["simulation"]["events_needed"]["mu_memory"]["5"] for each in (new, old)]
    assert needed[0] == pytest.approx(needed[1], rel=0.1)


def test_a_refit_replaces_it_with_the_same_numbers(folders):
    folder = folders / "memory_only"
    old = read(folder / "summary.json")
    events = simulated_catalog(0, 10, 2, samples=200, right_sign=0.9, blur=0.3)
    new = write_fit(Catalog(events), folder)
    assert (old["format_version"], new["format_version"]) == (1, 2)
    assert {path.name for path in folder.iterdir()} == fit_files(joint=False)
    assert new["shared_amplitude"].pop("edges") == old["shared_amplitude"].pop("edges")
    for key in (*PARAMETERS, "shared_amplitude", "log_bayes_factor_memory", "general_relativity"):
        assert new[key] == pytest.approx(old[key], rel=1e-6)
    for row, earlier in zip(new["events"], old["events"], strict=True):
        # Those two came from the thinned draws, and that median was taken of the squares.
        del earlier["monte_carlo_error"], earlier["samples_needed"]
        assert row["memory_snr"] == pytest.approx(earlier.pop("memory_snr"), rel=1e-3)
        assert {key: row[key] for key in earlier} == pytest.approx(earlier)
    for shown, earlier in zip(new["most_influential"], old["most_influential"], strict=True):
        for kind in ("mean", "std", "amplitude"):
            expected = earlier["whiskers"][0][kind]
            assert shown["whiskers"][0][kind] == pytest.approx(expected, abs=1e-4)


def test_a_figure_that_the_user_redrew_is_theirs(folders):
    folder = folders / "joint"
    check_outdir(folder, joint=True, forecast=True)
    plot_posterior(folder).savefig(folder / "posterior.pdf")
    with pytest.raises(InputError, match="holds posterior.pdf, which"):
        check_outdir(folder)


def test_a_joint_fits_own_warnings_come_first(folders):
    summary = read_folder(folders / "joint").summary
    summary["joint"]["warnings"] = ["The penalty shapes the answer."]
    summary["warnings"] = fit_warnings(summary)
    assert summary["warnings"][0] == "The penalty shapes the answer."
    assert "warning: The penalty shapes the answer." in fit_text(summary)


def test_it_has_whiskers_for_the_most_influential_events_only(folders):
    fit = read_folder(folders / "memory_only")
    kept = [event["name"] for event in fit.summary["most_influential"]]
    assert len(plot_events(fit, kept[-2:]).axes[2].get_xticks()) == 2
    with pytest.raises(InputError, match="format version 1"):
        plot_events(fit, [row["name"] for row in fit.summary["events"]])


def test_its_forecast_loses_the_numbers_that_no_data_gave(folders):
    folder = folders / "one_event"
    assert read(folder / "forecast.json")["recipe"]["memory-only"]["events_needed"] > 1000
    for forecast in (saved_forecast(read_folder(folder)), forecast_catalog(folder)):
        assert forecast["recipe"]["memory-only"]["events_needed"] is None
        assert "within noise of even" in forecast["simulation"]["no_answer"]
