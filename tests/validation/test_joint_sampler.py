from validation import joint_sampler


def test_the_sampler_agrees_with_plain_nuts_through_a_thinned_guide():
    found = joint_sampler.run(quick=True)
    assert found["rms_shift_in_errors"] < 1.6 and found["largest_shift_in_errors"] < 4
    assert min(found["effective_draws"], found["reference_effective_draws"]) > 150
    assert found["accepted_share"] < 0.99 and found["penalised_share"] > 0.1
