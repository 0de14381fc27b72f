import numpy as np
import pandas as pd
import pytest

from bilby_memory_hier.core.joint.estimate import Thresholds
from bilby_memory_hier.population.joint import convergence

CALM = np.zeros((4, 500), dtype=bool)


def test_chains_that_disagree_or_never_move():
    draws = np.random.default_rng(0).normal(size=2000)
    found, problems = convergence.check_chains(pd.DataFrame({"a": draws}), CALM)
    assert problems == []
    assert found["min_effective_samples"] == pytest.approx(2000, rel=0.15)
    apart = pd.DataFrame({"a": draws, "b": draws + np.repeat([0, 0, 0, 1], 500)})
    assert "for b, above 1.02" in convergence.check_chains(apart, CALM)[1][0]
    found, problems = convergence.check_chains(pd.DataFrame({"a": np.ones(2000)}), CALM)
    assert found["max_r_hat"] is None
    assert "have not converged" in problems[0]


def test_more_than_one_divergence_in_a_hundred():
    order = np.arange(2000).reshape(4, 500)
    assert convergence.check_divergences(order < 20) == []
    assert "21 of 2000" in convergence.check_divergences(order < 21)[0]


def test_a_penalty_shapes_the_answer_only_if_lifting_it_moves_a_mean():
    x = np.random.default_rng(0).normal(size=4000)

    def check(penalty):
        parts = {"event_penalty": 0 * x, "selection_penalty": penalty}
        return convergence.check_penalties(parts, ["A"], pd.DataFrame({"x": x}))

    found, (warning,) = check(-10 - 0.5 * x)
    assert found["penalty_shifts"]["x"] == pytest.approx(0.5, abs=0.05)
    assert found["penalty_shapes_answer"] and "Use more injections" in warning
    for mild in (0 * x - 20, np.minimum(0, 2.5 - x)):
        assert not check(mild)[0]["penalty_shapes_answer"] and check(mild)[1] == []


def test_penalised_share_and_variance():
    parts = {
        "event_penalty": np.array([-1.0, -2, 0, 0]),
        "selection_penalty": np.array([0.0, -1, -1, 0]),
        "variance": np.full(4, 1.4),
        "event_variances": np.tile([0.1, 0.9], (4, 1)),
        "selection_variance": np.full(4, 0.1),
        "event_effective_samples": np.ones((4, 2)),
        "selection_effective_samples": np.full(4, 10.0),
    }
    found, (problem,) = convergence.check_sums(parts, ["A", "B"], Thresholds(2, 8), 1.0)
    assert (found["penalised_share"], found["event_penalised_share"]) == (0.75, 0.5)
    assert "1 from the events and 0.4 from the injections" in problem
    assert problem.endswith("more samples, first of B.")
    assert convergence.check_sums(parts, ["A", "B"], Thresholds(2, 8), 1.5)[1] == []
