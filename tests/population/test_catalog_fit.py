"""The fit with all of its checks: what the samples' weights, order and template do to it."""

import numpy as np
import pandas as pd
import pytest

from bilby_memory_hier import InputError, MemoryBounds, fit_memory, forecast_catalog
from bilby_memory_hier.core.amplitude import LOG_WEIGHT, MEAN, STD
from bilby_memory_hier.core.quadrature.posterior import PARAMETERS
from bilby_memory_hier.files.fit_folder import FitFolder
from bilby_memory_hier.forecast.simulation import Simulator
from bilby_memory_hier.population.catalog import Catalog
from bilby_memory_hier.population.catalog_fit import CatalogFit
from bilby_memory_hier.population.checks.events import describe_event
from bilby_memory_hier.population.checks.signed_snrs import SignedSnrs
from bilby_memory_hier.report.figures import plot_events, plot_posterior
from bilby_memory_hier.report.statements import event_flags, fit_text, fit_warnings
from tests.population.memory_catalogs import simulated_catalog, table, with_template

EVENTS = simulated_catalog(3, 8, 2, samples=300, right_sign=0.6, blur=0.3)
# These count the rows, or the noise that comes from their number.
OF_THE_ROWS = ("samples", "error", "trustworthy", "signs.", "signed_snrs", "simulated", "notes")


def leaves(value, path=""):
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(each, f"{path}/{key}")
    else:
        yield path, value


def everything(events):
    """Each number of the summary, the whiskers, the scaled bounds and the simulated catalogs."""
    others = {event.attrs["name"]: [event] for event in events[:3] + events[-3:]}
    summary, arrays = CatalogFit(Catalog(events, alternatives=others), MemoryBounds(), 0).check()
    snrs = SignedSnrs(arrays["signed_snrs.snr"], arrays["signed_snrs.probability"])
    found = summary | {
        "events": {row["name"]: row for row in summary["events"]},
        "scaled": MemoryBounds.scaled(events).mu[1],
        "signs.p_value": float(arrays["signs.p_value"]),
        "simulated": Simulator(snrs, MemoryBounds(), 0).half_widths(50),
    }
    return dict(leaves(found))


def assert_same(found, expected, but=(), **tolerance):
    kept = [key for key in expected if not any(word in key for word in but)]
    assert len(kept) > 250
    for key in kept:
        value = expected[key]
        close = pytest.approx(value, **tolerance) if isinstance(value, float) else value
        assert found[key] == close, key


@pytest.fixture(scope="module")
def plain():
    return everything(EVENTS)


def test_the_order_of_rows_and_of_events_changes_nothing(plain):
    shuffled = [event.sample(frac=1, random_state=1) for event in EVENTS[::-1]]
    assert_same(everything(shuffled), plain, but=["notes"], rel=1e-6, abs=1e-9)


def test_failed_rows_count_as_if_left_out(plain):
    failed = [event.reindex(range(-3, 300)) for event in EVENTS]
    found = everything(failed)
    assert found["/failed_samples"] == 24
    but = ["/samples", "failed_samples"]
    assert_same(found, plain, but, rel=1e-6, abs=1e-9)


def test_weights_give_what_repeated_rows_do(plain):
    """Each kind of weight is on some of the events."""
    weighted, repeated = [], []
    for index, event in enumerate(EVENTS):
        count = np.where(event[MEAN] > 0, 20, 1)
        column, values = [
            ("weights", 3.0 * count),
            ("log_weight", np.log(count) - 700),
            (LOG_WEIGHT, event[LOG_WEIGHT] + np.log(count)),
        ][index % 3]
        weighted.append(event.assign(**{column: values}))
        repeated.append(event.loc[event.index.repeat(count)])
    found, expected = everything(weighted), everything(repeated)
    assert found["/mu_memory/median"] > plain["/mu_memory/median"] + 0.3
    # The two fits have different grids, so they agree to a grid's accuracy.
    assert_same(found, expected, [*OF_THE_ROWS, "whiskers", "scaled"], rel=1e-3, abs=1e-3)
    for key in expected:
        if "whiskers" in key and "model" not in key:
            assert found[key] == pytest.approx(expected[key], rel=0.02, abs=0.02), key
    for name in ("mu_memory", "amplitude"):
        widths = [
            np.median([each[f"/simulated/{name}/{index}"] for index in range(150)])
            for each in (found, expected)
        ]
        assert widths[0] == pytest.approx(widths[1], rel=0.05)


def test_a_sample_that_resampling_would_not_draw_sets_no_scaled_bound():
    event = table([1.0, -4, 1e9, np.nan, *[2] * 200], 1e8).assign(weights=1.0)
    event.loc[2, "weights"] = 1e-6
    assert MemoryBounds.scaled([event]).mu == pytest.approx((-6, 6))


def test_the_bayes_factors_error_is_its_scatter_over_fresh_weighted_samples():
    (pool,) = simulated_catalog(5, 1, 4, samples=80 * 200, right_sign=0.7, blur=0.5)
    pool = pool.assign(weights=np.where(pool[MEAN] > 0, 1.0, 4.0))
    parts = [pool.iloc[start::80].copy() for start in range(80)]
    for index, part in enumerate(parts):
        part.attrs["name"] = str(index)
    rows = CatalogFit(Catalog(parts), MemoryBounds(), 0).check()[0]["events"]
    scatter = np.std([row["log_bayes_factor"] for row in rows], ddof=1)
    # The scatter of 80 values is itself known to 8%.
    assert np.mean([row["log_bayes_factor_error"] for row in rows]) == pytest.approx(scatter, 0.2)


def test_completed_is_the_default_and_the_papers_estimate_stands_beside_it():
    events = [with_template(event, "completed", shift=-0.7) for event in EVENTS[:-1]]
    summary, _ = CatalogFit(Catalog([*events, EVENTS[-1]]), MemoryBounds(), 0).check()
    alone = fit_memory([*events, EVENTS[-1]], template="paper")
    assert (summary["template"], alone.template, alone.paper) == ("completed", "paper", None)
    assert [row["template"] for row in summary["events"]] == ["completed"] * 7 + ["paper"]
    assert any("1 of 8 events" in note for note in summary["notes"])
    for name in PARAMETERS:
        assert summary["paper"][name] == alone.summary[name] == fit_memory(EVENTS).summary[name]
    assert summary["paper"]["log_bayes_factor_memory"] == alone.log_bayes_factor_memory
    assert fit_text(summary).count("with the paper's template") == 5


def test_a_known_term_moves_the_answer_by_its_own_amount():
    """With each sample's likelihood in A moved by -0.7, so is the posterior, signs mixed or not."""
    fit = fit_memory([with_template(event, "completed", shift=-0.7) for event in EVENTS])
    assert fit.notes == []
    for key, value in fit.summary["paper"]["mu_memory"].items():
        assert fit.summary["mu_memory"][key] == pytest.approx(value - 0.7, abs=2e-3)
    at_zero, at_one = (
        sum(np.log(np.exp(a * (e[MEAN] - a / 2) / e[STD] ** 2).mean()) for e in EVENTS)
        for a in (0.7, 1.7)
    )
    assert fit.log_bayes_factor_memory == pytest.approx(at_one - at_zero)


def test_any_other_template_is_fitted_or_refused():
    events = [with_template(event, "step", shift=2) for event in EVENTS]
    fit = fit_memory(events, template="step")
    assert fit.summary["mu_memory"]["median"] == pytest.approx(
        fit.paper["mu_memory"]["median"] + 2, abs=2e-3
    )
    assert fit_memory(events).template == "paper"
    with pytest.raises(InputError, match="no columns for the template step"):
        fit_memory([*events, EVENTS[0]], template="step")


def test_a_change_of_template_is_not_taken_for_one_of_model():
    completed = [with_template(event, "completed", shift=-3) for event in EVENTS[:2]]
    others = {"SIM000": [EVENTS[0]], "SIM001": [completed[1]]}
    catalog = Catalog([completed[0], EVENTS[1]], alternatives=others)
    fit = CatalogFit(catalog, MemoryBounds(), 0)
    assert fit.alternatives[0] == [] and "such as SIM000 [unknown model]" in fit.notes[-1]
    np.testing.assert_array_equal(fit.alternatives[1][0][1], fit.memory.events[1])


def test_each_row_has_the_events_own_posterior_within_the_bounds_of_mu():
    events = [table(mean, 2) for mean in (1.0, 3.0, 40.0)]
    rows = CatalogFit(Catalog(events), MemoryBounds(mu=(-30, 40)), 0).check()[0]["events"]
    assert rows[0]["amplitude"] == pytest.approx(
        {"median": 1, "lower": -0.9889, "upper": 2.9889}, abs=1e-3
    )
    assert rows[1]["probability_positive"] == pytest.approx(0.93319, abs=1e-5)
    assert rows[2]["amplitude"]["median"] == pytest.approx(40 - 2 * 0.67449, abs=1e-3)
    assert [row["sign_balance"] for row in rows] == [1, 1, 1]


@pytest.mark.parametrize(
    "options, message",
    [({"fixed": {"sigma_memory": 0}}, "shared amplitude"), ({"bounds": None}, "to write_fit")],
)
def test_what_the_report_cannot_show_is_refused_before_any_work(options, message):
    with pytest.raises(InputError, match=message):
        CatalogFit(Catalog([pd.DataFrame()]), MemoryBounds(), 0, "paper", {}, options)


def event_rows(events):
    """The event table without the slow checks."""
    fit = fit_memory(events, MemoryBounds((-5, 5), (0, 5)))
    return [
        describe_event(*each, fit, fit.summary, {}, 0, None, False) for each in enumerate(events)
    ]


def test_a_bayes_factor_that_rests_on_few_samples_at_no_memory_is_not_given():
    """A run that sampled A under a flat prior has a constant log w.

    With no memory, mu / sigma is drawn from N(3 snr / 4, 1 / 4) here, so ln B is 3 snr^2 / 8.
    """
    rng, events = np.random.default_rng(0), []
    for snr in (2, 16):
        ratio = rng.normal(snr, 3**-0.5, 1000)
        events.append(table(ratio / snr, 1 / snr).assign(**{LOG_WEIGHT: 0.0}))
    quiet, loud = event_rows(events)
    assert quiet["log_bayes_factor"] == pytest.approx(1.5, abs=4 * quiet["log_bayes_factor_error"])
    assert loud["log_bayes_factor"] is loud["log_bayes_factor_error"] is None
    assert ["no Bayes factor" in event_flags(row) for row in (quiet, loud)] == [False, True]
    both, alone = fit_memory(events), fit_memory(events[:1])
    assert both.log_bayes_factor is both.log_bayes_factor_memory is None
    assert alone.log_bayes_factor_memory == pytest.approx(quiet["log_bayes_factor"])


def test_a_proxy_passes_no_verdict_on_general_relativity_and_gives_no_forecast():
    events = [with_template(table(1, 1), "averaged_100", shift=-0.7)] * 8
    bounds = MemoryBounds((-5, 5), (0, 5))
    summary, arrays = CatalogFit(Catalog(events), bounds, 0, "averaged_100").check()
    assert summary["general_relativity"] == {"credible_level": None, "allowed": None}
    assert summary["no_memory"]["allowed"]
    assert "is not tested: it does not give A = 1" in fit_text(summary)
    assert "not a test of A = 1" in fit_warnings(summary)[0]
    assert "step_like is your own" in fit_warnings(summary | {"template": "step_like"})[0]
    folder = FitFolder(None, summary, arrays)
    for figure in (plot_posterior(folder), plot_events(folder)):
        assert figure.legends[0].get_texts()[-1].get_text() == "$A = 1$"
    forecast = forecast_catalog(folder)
    for method in (forecast["recipe"]["memory-only"], forecast["simulation"]):
        assert "this template" in method["no_answer"]


def test_the_papers_template_is_flagged_where_the_ringdown_passes_for_memory():
    events = []
    for model, ringdown, completed in [
        ("IMRPhenomXPHM", "added", False),
        ("SEOBNRv4PHM", None, False),
        ("IMRPhenomXPHM", "added", True),
        ("IMRPhenomXPHM", "not in the injection", False),
        ("NRSur7dq4", None, False),
    ]:
        record = {"proof": {"proven": True}} | ({"ringdown": ringdown} if ringdown else {})
        event = table(1, 1, approximant=model, record=record)
        events.append(with_template(event, "completed", shift=0) if completed else event)
    flagged = ["no (2,0) ringdown" in event_flags(row) for row in event_rows(events)]
    assert flagged == [True, True, False, False, False]
