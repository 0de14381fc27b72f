import pytest

from bilby_memory_hier.core import digits


@pytest.mark.parametrize(
    "interval, error, text",
    [
        ((0.32, -4.8, 6.62), 0.02, "0.32 +6.30 -5.12"),
        ((0.32, -4.8, 6.62), 1e-9, "0.32 +6.30 -5.12"),
        ((0.32, -4.8, 6.62), 0.1, "0.3 +6.3 -5.1"),
        ((0.32, -4.8, 6.62), None, "0.3 +6.3 -5.1"),
        ((0.32, -4.8, 6.62), 50, "0 +6 -5"),
        ((-1e-9, -2517, 2549), None, "0 +2500 -2500"),
        ((0.41, 0.1, 5), 0.9, "0.4 +4.6 -0.3"),
    ],
)
def test_an_interval_stops_at_its_monte_carlo_error(interval, error, text):
    keys = ("median", "lower", "upper")
    assert digits.interval_text(dict(zip(keys, interval, strict=True)), error) == text


@pytest.mark.parametrize(
    "value, error, text",
    [
        (-0.00412, 0.0011, "-0.004"),
        (-0.0004, 0.02, "0.00"),
        (123.456, 0.9, "123"),
        (2.34567, 0.0, "2.35"),
        (1e-9, 0.0, "0.0000"),
        (0.01234, None, "0.012"),
    ],
)
def test_so_does_a_bayes_factor(value, error, text):
    assert digits.log_bayes_factor_text(value, error) == text


def test_figures_keep_their_zeros_and_counts_stay_whole():
    found = [digits.rounded(value, 2) for value in (0.06, 0.999, 2593, 7, 13.4)]
    assert found == ["0.060", "1.0", "2,600", "7", "13"]


def test_a_probability_is_never_shown_as_certain():
    assert list(map(digits.probability_text, [1e-9, 0.456, 0.9999])) == ["<0.01", "0.46", ">0.99"]
