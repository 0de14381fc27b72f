import json
import re

import numpy as np
import pytest
from scipy import stats

from bilby_memory_hier import InputError
from bilby_memory_hier.core.amplitude import MEAN, STD
from bilby_memory_hier.report import statements
from bilby_memory_hier.report.figures import plot_events, plot_population, plot_posterior
from bilby_memory_hier.report.forecast_figure import plot_forecast
from tests.manual import python_blocks
from tests.population.memory_catalogs import plain_log_likelihood, simulated_catalog
from tests.report.builders import MARKUP, awkward_catalog


@pytest.fixture(scope="module")
def summary(report_folder):
    return json.loads((report_folder / "summary.json").read_text())


def test_the_table_has_each_events_own_numbers(summary):
    catalog = awkward_catalog().posteriors
    for row, event in zip(summary["events"], catalog, strict=True):
        assert (row["name"], row["samples"]) == (event.attrs["name"], len(event))
        expected = plain_log_likelihood([event], np.ones(1), [0])[0, 0]
        assert row["log_bayes_factor"] == pytest.approx(expected)
        assert row["memory_snr"] == pytest.approx(np.nanmedian(1 / event[STD]))
    total = plain_log_likelihood(catalog, np.ones(1), [0])[0, 0]
    assert summary["log_bayes_factor_memory"] == pytest.approx(total)


def test_every_kind_of_doubtful_event_is_named(summary):
    flags = {row["name"]: statements.event_flags(row) for row in summary["events"]}
    assert {name: found for name, found in flags.items() if found} == {
        "SIM001": ["not proven"],
        "SIM002": ["quadrupole only", "no (2,0) ringdown"],
        "SIM003": ["failed samples"],
        "SIM004": ["untrustworthy reweighting", "unknown convention"],
        "SIM005": ["no (3,2) mode"],
        "SIM006": ["other LAL version"],
    }
    text = statements.fit_text(summary)
    for name in ("SIM001", "SIM002", "SIM003", "SIM004", "SIM005"):
        assert f"1 event ({name})" in text
    assert "lalsimulation 5.4.0 and reweighted with 6.2.0, which moves mu_s by 0.02" in text
    assert summary["failed_samples"] == 7
    assert "SIM004" in summary["needs_more_samples"]


def test_whiskers_are_the_quantiles_of_the_most_influential_events(summary):
    catalog = {event.attrs["name"]: event.dropna() for event in awkward_catalog().posteriors}
    ranked = sorted(summary["events"], key=lambda row: -row["influence"])
    assert [row["name"] for row in summary["most_influential"]] == [r["name"] for r in ranked[:6]]
    for shown in summary["most_influential"]:
        event, whisker = catalog[shown["name"]], shown["whiskers"][0]
        assert whisker["std"][4] == pytest.approx(event[STD].quantile(0.95))
        below = stats.norm.cdf(whisker["amplitude"][1], event[MEAN], event[STD]).mean()
        assert below == pytest.approx(0.25, abs=1e-4)


def test_each_figure_is_a_pdf_and_a_function(report_folder):
    for name in ("events", "posterior", "forecast"):
        assert (report_folder / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    legend = [text.get_text() for text in plot_events(report_folder).legends[0].get_texts()]
    assert {"NRSur7dq4", "SEOBNRv5PHM"} < set(legend)
    lines = {line.get_label(): line for line in plot_posterior(report_folder).axes[0].lines}
    assert lines["GR"].get_xydata().tolist() == [[1, 0]]
    needed = json.loads((report_folder / "forecast.json").read_text())["recipe"]["given"]
    crossings = [line.get_xdata()[0] for line in plot_forecast(report_folder).axes[0].lines]
    assert needed["events_needed"] in crossings
    with pytest.raises(InputError, match="memory-only"):
        plot_population(report_folder)


def test_the_page_needs_no_other_file_and_keeps_names_as_text(report_folder):
    page = (report_folder / "report.html").read_text()
    assert all(source.startswith("data:") for source in re.findall(r'src="([^"]*)"', page))
    assert "http" not in re.sub(r'"data:[^"]*"', "", page)
    assert MARKUP not in page
    assert "&lt;img src=x" in page


def test_the_page_states_its_conventions(report_folder):
    page = " ".join((report_folder / "report.html").read_text().split())
    for words in (
        "differs in sign and in timing",
        "1 of the 14 events are of unknown convention",
        "15 to 18% low",
        "That holds for 2 of the 14 events",
        "With the paper's template",
    ):
        assert words in page


@pytest.mark.parametrize("page", ["fit.md", "forecast.md"])
def test_the_manuals_examples_run(page, tmp_path, monkeypatch, report_folder):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "events").mkdir()
    for event in simulated_catalog(0, 8, 2, samples=60):
        event.to_csv(f"events/{event.attrs['name']}.csv", index=False)
    (tmp_path / "memory_fit").symlink_to(report_folder)
    exec("\n".join(python_blocks(page)), {})
    assert list(tmp_path.glob("*.png"))
