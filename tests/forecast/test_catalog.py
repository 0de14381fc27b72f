"""A forecast that the data cannot give has the reason in place of a number."""

import re

import numpy as np
import pandas as pd
import pytest

from bilby_memory_hier import MemoryBounds, fit_memory, forecast_catalog
from bilby_memory_hier.core.amplitude import MEAN, STD
from bilby_memory_hier.population.catalog import Catalog
from bilby_memory_hier.population.checks.signed_snrs import measure_signed_snrs
from bilby_memory_hier.population.event_samples import event_samples
from bilby_memory_hier.report.forecast_figure import plot_forecast
from bilby_memory_hier.report.forecast_statements import forecast_rows, forecast_text
from bilby_memory_hier.report.outputs import add_forecast, write_fit
from tests.population.memory_catalogs import simulated_catalog, table


def test_a_recipe_that_would_scale_the_prior_gives_no_number():
    event = simulated_catalog(0, 1, 44, samples=500, right_sign=0.9, blur=0.3)
    forecast = forecast_catalog(fit_memory(event, MemoryBounds((-20, 20), (0, 20))), gain=30)
    recipe, text = forecast["recipe"]["memory-only"], forecast_text(forecast)
    assert (recipe["events_needed"], recipe["years"], recipe["sizes"]) == (None, None, [])
    assert "depend on the prior bounds" in recipe["no_answer"] and recipe["no_answer"] in text
    assert forecast["simulation"]["check"]["consistent"] is None and "agree" not in text
    assert "prior bounds" in " ".join(plot_forecast(forecast).axes[0].texts[1].get_text().split())
    # One event says little about others like it.
    assert "a factor of two or more" in text
    for _, events, *_ in forecast_rows(forecast)["simulation"]:
        assert re.fullmatch("[1-9][0,]*", events)


@pytest.mark.parametrize("bound", [20, 100, 1000])
def test_gw150914_alone_gives_no_number_that_is_the_priors(bound, real_data):
    reference = pd.read_csv(real_data / "GW150914" / "reference.csv", comment="#")
    fit = fit_memory([reference[[MEAN, STD]]], MemoryBounds((-bound, bound), (0, bound)))
    forecast = forecast_catalog(fit)
    assert forecast["recipe"]["memory-only"]["events_needed"] is None
    assert forecast["simulation"]["no_answer"]


def test_even_signs_give_no_number_anywhere(tmp_path):
    events = simulated_catalog(0, 30, 3, samples=100, right_sign=0.5, blur=0.3)
    # JSON has neither infinity nor NumPy's integers.
    write_fit(Catalog(events, cuts={"far_threshold": np.inf}), tmp_path, seed=np.int64(0))
    (tmp_path / "posterior.pdf").write_text("redrawn by the user")
    given = {"mu_half_width": 4.13, "variance_half_width": 25.5, "n_events": np.int64(152)}
    forecast = add_forecast(tmp_path, **given)
    assert (tmp_path / "posterior.pdf").read_text() == "redrawn by the user"
    rows, reason = forecast_rows(forecast), forecast["simulation"]["no_answer"]
    assert [row[1] for row in rows["recipe"]] == ["cannot be told", "2,590"]
    assert [row[1] for row in rows["simulation"]] == ["cannot be told"] * 8
    assert forecast_text(forecast).count(reason) == 1
    for name in ("forecast.json", "report.html"):
        assert "within noise of even" in (tmp_path / name).read_text()
    simulated = plot_forecast(tmp_path).axes[1]
    assert not simulated.lines and "no forecast" in simulated.texts[0].get_text()


@pytest.mark.parametrize("events", [1, 8])
def test_even_signs_have_uniform_p_values_and_uneven_ones_are_found(events):
    def p_values(right_sign, count):
        for seed in range(count):
            catalog = simulated_catalog(
                seed, events, 20, samples=300, right_sign=right_sign, blur=0.2
            )
            yield measure_signed_snrs(event_samples(catalog))[1].p_value

    even = np.array(list(p_values(0.5, 300 // events + 40)))
    assert (even < 0.1).mean() == pytest.approx(0.1, abs=0.06)
    assert (even < 0.00135).mean() < 0.015
    assert np.median(list(p_values(0.65, 9))) < 1e-4


def test_repeated_rows_are_no_evidence_of_uneven_signs():
    events = simulated_catalog(0, 30, 20, samples=100, right_sign=0.5, blur=0.2)
    repeated = [pd.concat([event] * 4) for event in events]
    once, again = (measure_signed_snrs(event_samples(each))[1] for each in (events, repeated))
    assert again == pytest.approx(once) and again.p_value > 0.01
    idealised = table([3.0] * 700 + [-3.0] * 300, 2)
    assert measure_signed_snrs(event_samples([idealised]))[1].p_value < 1e-9
