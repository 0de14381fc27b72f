import numpy as np
import pytest

from bilby_memory_hier import InputError, forecast_catalog

PUBLISHED = {"mu_half_width": 4.13, "variance_half_width": 25.5, "n_events": 152}


@pytest.mark.parametrize("mu, variance, crossing", [(4.13, 25.5, 2593), (3.55, 16.2, 1916)])
def test_the_published_inputs_cross_where_eq_26a_falls_to_one(mu, variance, crossing):
    forecast = forecast_catalog(mu_half_width=mu, variance_half_width=variance, n_events=152)
    recipe = forecast["recipe"]["given"]
    assert recipe["events_needed"] == crossing
    assert mu * np.sqrt(152 / crossing) < 1 < mu * np.sqrt(152 / (crossing - 1))
    curve = np.log([recipe["half_width"]["median"][::-1], recipe["sizes"][::-1]])
    assert np.exp(np.interp(0, *curve)) == pytest.approx(crossing, abs=1)
    assert recipe["years"] == [recipe["events_needed"] / 180, recipe["events_needed"] / 500]
    assert forecast["simulation"] is None


@pytest.mark.parametrize("index", [0, 25])
def test_the_band_is_what_drawing_from_eqs_25_to_28_gives(index):
    recipe = forecast_catalog(**PUBLISHED)["recipe"]["given"]
    rng, shrink = np.random.default_rng(0), 152 / recipe["sizes"][index]
    mu_error, variance_error = 4.13 * np.sqrt(shrink), 25.5 * shrink
    widths = []
    for variance in np.maximum(rng.normal(0, variance_error, 1500), 0):
        alpha = 2 + variance**2 / variance_error**2
        mu = rng.normal(rng.normal(1, mu_error), mu_error, 4000)
        amplitude = rng.normal(mu, np.sqrt(variance * (alpha - 1) / rng.gamma(alpha, size=4000)))
        widths.append(np.diff(np.quantile(amplitude, [0.1587, 0.8413]))[0] / 2)
    ours = [recipe["half_width"][key][index] for key in ("lower", "median", "upper")]
    assert ours == pytest.approx(np.quantile(widths, [0.1587, 0.5, 0.8413]), rel=0.04)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"mu_half_width": -1}, "mu_half_width must be a positive number"),
        ({"variance_half_width": float("nan")}, "variance_half_width must be a positive"),
        ({"variance_half_width": None}, "half-widths of both"),
        ({"n_events": None}, "number of events"),
        ({"n_events": 0}, "n_events must be a positive"),
        ({"rates": [180, -5]}, "each rate must be a positive"),
        ({"rates": []}, "at least one rate"),
        ({"gain": 2}, "needs a fit"),
        ({"gain": 1e4}, "above the limit"),
    ],
)
def test_bad_inputs_are_named(change, message):
    with pytest.raises(InputError, match=message):
        forecast_catalog(**PUBLISHED | change)


def test_a_whole_crossing_is_not_rounded_up():
    forecast = forecast_catalog(mu_half_width=1.1, variance_half_width=1, n_events=100)
    assert forecast["recipe"]["given"]["events_needed"] == 121
