"""The quick versions of the validation scripts."""

import pytest

from validation import direct_sampling, intervals


def test_intervals_cover_the_truth_and_the_sign_is_measured():
    figures = intervals.run(quick=True)
    assert min(figures["p_values"].values()) > 0.01
    assert figures["median_half_width"] < 5, "the prior alone gives 6.8"
    assert figures["flipped_share"] > 0.1
    assert figures["loud"][1]["below_zero"] < 1e-3 < 0.999 < figures["loud"][-1]["below_zero"]
    assert (
        figures["loud"][0]["log_bayes_factor_of_1"]
        < 0
        < figures["loud"][1]["log_bayes_factor_of_1"]
    )
    for amplitude, interval in figures["loud"].items():
        assert interval["papers_median"] > interval["median"] + 0.1, "the ringdown is in the data"
        assert abs(interval["median"] - amplitude) < 1.5 * (interval["upper"] - interval["lower"])


def test_reweighting_matches_sampling_or_says_that_it_may_not():
    quiet, loud = direct_sampling.run(quick=True)
    assert quiet["trustworthy"] and abs(quiet["shift_in_sigmas"]) < 0.3
    assert quiet["reweighted"][1] == pytest.approx(quiet["direct"][1], rel=0.2)
    assert not loud["trustworthy"]
