"""The background and the memory's figure, as a reader gets them."""

import csv
import json

import numpy as np
import pytest

from bilby_memory_hier import InputError, memory_time_series, plot_memory
from bilby_memory_hier.cli.reweight import main
from bilby_memory_hier.population.catalog import Catalog
from bilby_memory_hier.report.figures import plot_background
from bilby_memory_hier.report.outputs import write_fit
from bilby_memory_hier.report.statements import fit_text
from tests.event import builders
from tests.event.conftest import data, result, run  # noqa: F401
from tests.population.checks.slid_catalogs import slid_catalog
from tests.population.memory_catalogs import table
from tests.report import test_figures

check_layout = test_figures.test_figures_fit_a_column_with_no_code_names_and_no_colliding_ticks


def test_a_fits_folder_has_its_background(tmp_path):
    events = [*slid_catalog(3, [1, 3, 1], samples=20), table([1, 2], 3, name="typed")]
    write_fit(Catalog(events), tmp_path, template="paper")
    summary = json.loads((tmp_path / "summary.json").read_text())
    background, page = summary["background"], (tmp_path / "report.html").read_text()
    variances = {row["name"]: row["background_variance"] for row in summary["events"]}
    assert variances.pop("typed") is None
    assert variances == pytest.approx(dict(SIM000=1, SIM001=3, SIM002=1), rel=0.25)
    assert background["flagged"] == ["SIM001"] and (tmp_path / "background.pdf").exists()
    for text in (page, fit_text(summary) + "".join(summary["warnings"])):
        assert "leaves out 1 event (typed)" in text and "PSD says for 1 event (SIM001)" in text
    with open(tmp_path / "event_table.csv") as file:
        flags = {row["name"]: row["flags"] for row in csv.DictReader(file)}
    assert [name for name in flags if "noise" in flags[name]] == ["SIM001"]
    assert r"\MemoryPValue" in (tmp_path / "headline_macros.tex").read_text()

    figure = plot_background(tmp_path)
    check_layout(lambda _: figure, None)
    top, bottom = figure.axes
    density, edges, _ = top.patches[1].get_data()
    below = np.append(0, np.cumsum(density * np.diff(edges)))
    tail = 1 - np.interp(top.lines[0].get_xdata()[0], edges, below)
    assert tail == pytest.approx(background["p_value"], abs=0.01)
    assert bottom.lines[-1].get_ydata() == pytest.approx([variances["SIM001"]])


def test_a_fit_without_slides_says_so(report_folder):
    assert "no event has time slides" in (report_folder / "report.html").read_text()
    assert not (report_folder / "background.pdf").exists()
    with pytest.raises(InputError, match="no event has time slides"):
        plot_background(report_folder)


def test_the_memorys_figure_shows_the_data_and_the_step(run):  # noqa: F811
    figure = plot_memory(run.posterior[:1], run.likelihood)
    check_layout(lambda _: figure, None)
    row, generator = run.posterior.to_dict("records")[0], run.likelihood.waveform_generator
    reference = float(figure.axes[-1].get_xlabel().split()[3])
    series = memory_time_series(row, generator, merger_time=generator.time_array[2048])
    panels = zip(run.likelihood.interferometers, figure.axes[::2], figure.axes[1::2], strict=True)
    for detector, upper, lower in panels:
        (times, strain), (_, waveform) = (line.get_data() for line in upper.lines[:2])
        assert np.std(strain - waveform) == pytest.approx(1, abs=0.3)
        wave = detector.get_detector_response(generator.frequency_domain_strain(row), row)
        whitened = np.fft.irfft(wave / detector.amplitude_spectral_density_array, 1 << 15)
        clock = detector.start_time - reference + np.arange(1 << 15) * builders.DURATION / (1 << 15)
        assert np.corrcoef(waveform, np.interp(times, clock, whitened))[0, 1] > 0.995
        sky = row["ra"], row["dec"], row["geocent_time"], row["psi"]
        step = sum(
            detector.antenna_response(*sky, name) * series[name] for name in ("plus", "cross")
        )
        exponent = int(lower.get_ylabel().split("{")[1].split("}")[0])
        drawn = lower.lines[0].get_ydata() * 10.0**exponent
        arrival = row["geocent_time"] - reference + detector.time_delay_from_geocenter(*sky[:3])
        expected = np.interp(times, arrival + (np.arange(len(step)) - 2048) / builders.RATE, step)
        np.testing.assert_allclose(drawn, expected, atol=0.02 * abs(step[-1]))


def test_the_command_draws_it_from_a_file(run, result, data, tmp_path):  # noqa: F811
    target = tmp_path / "memory.png"
    assert main([str(result), "--figure", str(target), *builders.arguments_for(data)]) == 0
    assert target.read_bytes().startswith(b"\x89PNG")
    for arguments, options, message in [
        ((result, run.likelihood), {}, "a result file, or else"),
        ((run.posterior,), {}, "a result file, or else"),
        ((run.posterior, run.likelihood), data, "leave those options out"),
    ]:
        with pytest.raises(InputError, match=message):
            plot_memory(*arguments, **options)
