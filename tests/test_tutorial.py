"""docs/tutorial.md runs from top to bottom, on fewer events and live points."""

import logging

import bilby
import pytest

from tests.manual import run_page


@pytest.fixture
def bilbys_state(monkeypatch):
    """The page seeds bilby and quiets its log, which other tests must not inherit."""
    monkeypatch.setattr(bilby.core.utils.random.Generator, "rng", bilby.core.utils.random.rng)
    logger = logging.getLogger("bilby")
    levels = {each: each.level for each in [logger, *logger.handlers]}
    yield
    for each, level in levels.items():
        each.setLevel(level)


def test_the_tutorial_recovers_what_it_simulated(tmp_path, monkeypatch, bilbys_state):
    monkeypatch.chdir(tmp_path)
    names = run_page("tutorial.md", N_EVENTS=3, LIVE_POINTS=25)
    summary = names["summary"]
    assert (summary["analysis"], summary["n_events"]) == ("joint", 3)
    assert [event["proven"] for event in summary["events"]] == [True] * 3

    def is_near(interval, truth):
        return abs(interval["median"] - truth) < 1.5 * (interval["upper"] - interval["lower"])

    shared = summary["shared_amplitude"]
    assert is_near(shared, 1) and not is_near(shared, -1)
    assert is_near(summary["joint"]["hyperparameters"]["alpha"], 3)
    # The ringdown passes for memory in the paper's template.
    assert summary["paper"]["shared_amplitude"]["median"] > shared["median"] + 0.1
    mass_axis = names["plot_population"]("joint").axes[0]
    assert {30, 40, 50} <= set(mass_axis.get_xticks())
    figures = {path.name for path in tmp_path.glob("*.png")}
    assert figures == {"memory.png", "posterior.png", "population.png", "background.png"}
