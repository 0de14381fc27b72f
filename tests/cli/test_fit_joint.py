"""The joint fit through the command. tests/population/joint/test_fit.py has a sound one."""

import json

import numpy as np
import pytest
from scipy import stats

from bilby_memory_hier.cli import fit, forecast
from bilby_memory_hier.population.simulate import simulate_catalog, simulate_injections
from bilby_memory_hier.report.figures import plot_population, plot_posterior
from tests.population.event_builders import write_injections


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Its chains are far too short, on purpose."""
    folder = tmp_path_factory.mktemp("joint")
    for event in simulate_catalog(12, 200):
        event.to_csv(folder / f"{event.attrs['name']}.csv", index=False)
    write_injections(folder / "found.hdf", simulate_injections(3000))
    files = sorted(map(str, folder.glob("*.csv")))
    options = ["--injections", str(folder / "found.hdf"), "--outdir", str(folder / "fit")]
    short = [
        "--chains",
        "2",
        "--warmup",
        "12",
        "--draws",
        "15",
        "--sampler",
        "NUTS",
        "--mu-bounds",
        "-20",
        "20",
    ]
    status = fit.main([*files, *options, *short])
    return status, folder / "fit", json.loads((folder / "fit" / "summary.json").read_text())


def test_a_failed_fit_is_written_and_says_so(run):
    status, folder, summary = run
    assert status == fit.FAILED_FIT
    assert any("not converged" in problem for problem in summary["joint"]["problems"])
    assert "This fit failed" in (folder / "report.html").read_text()


def test_the_headline_is_that_of_the_draws_and_bilby_opens_it(run):
    import bilby

    _, folder, summary = run
    result = bilby.read_in_result(folder / "memory_result.json")
    mu, sigma = result.posterior["mu_memory"], result.posterior["sigma_memory"]
    assert (summary["analysis"], len(mu)) == ("joint", 30)
    assert result.priors["mu_memory"].maximum == 20
    assert set(result.search_parameter_keys) < set(result.posterior)
    assert np.isfinite(result.priors.ln_prob(dict(result.posterior[list(result.priors)].iloc[0])))
    assert summary["mu_memory"]["median"] == pytest.approx(mu.median(), abs=0.3 * mu.std())
    assert summary["mu_memory"] != summary["memory_only"]["mu_memory"]
    below = stats.norm.cdf(summary["amplitude"]["upper"], mu, sigma).mean()
    assert below == pytest.approx(0.84, abs=0.05)
    # Thirty draws of the memory itself would leave an error of a quarter of its width.
    assert 0 < summary["monte_carlo_error"]["mu_memory"]["median"] < 0.05 * mu.std()


def test_the_report_and_the_forecast_show_both_fits(run, capsys):
    _, folder, _ = run
    legend = [text.get_text() for text in plot_posterior(folder).legends[0].get_texts()]
    assert {"Joint", "Memory-only"} < set(legend)
    draws = json.loads((folder / "memory_result.json").read_text())["posterior"]["content"]
    mean, width = np.array(draws["mu_chi"]), np.array(draws["sigma_chi"])
    (spins,) = (axes for axes in plot_population(folder).axes if axes.get_label() == "a")
    grid, drawn = spins.lines[0].get_data()
    exact = stats.truncnorm.pdf(grid[:, None], -mean / width, (1 - mean) / width, mean, width)
    np.testing.assert_allclose(drawn, np.median(exact, axis=1), rtol=1e-3, atol=1e-6)
    assert forecast.main([str(folder)]) == fit.FAILED_FIT
    assert "failed" in capsys.readouterr().err
    assert list(json.loads((folder / "forecast.json").read_text())["recipe"]) == [
        "joint",
        "memory-only",
    ]
    assert "Largest R-hat" in (folder / "report.html").read_text()
