import pytest

from validation import selection


def test_uninformative_memory_leaves_the_astrophysical_posterior_alone():
    found = selection.run(quick=True)
    assert found["likelihood_spread"] < 1e-6
    assert found["likelihood_spread_with_memory"] > 1
    assert found["rms_shift_in_errors"] < 1.6
    assert found["largest_shift_in_errors"] < 4.5
    # The memory's hyperparameters keep their flat priors, which the chains cross freely.
    assert found["mu_memory_effective_draws"] > 150
    assert found["mu_memory_quantiles"] == pytest.approx([-68, 0, 68], abs=20)
    assert found["sigma_memory_quantiles"] == pytest.approx([16, 50, 84], abs=10)
