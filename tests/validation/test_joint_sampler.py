from validation import joint_sampler


def test_the_sampler_agrees_with_plain_nuts_through_a_thinned_guide():
    found = joint_sampler.run(quick=True)
    assert joint_sampler.disagreements(found) == [], found
    assert min(found["effective_draws"], found["reference_effective_draws"]) > 150
    assert found["accepted_share"] < 0.99 and found["penalised_share"] > 0.1
