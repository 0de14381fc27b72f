import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bilby.core.prior import Uniform

from bilby_memory_hier import fit_joint
from bilby_memory_hier.population.joint.checkpoint import Checkpoint
from bilby_memory_hier.population.joint.posterior import Posterior
from bilby_memory_hier.population.simulate import TRUTH, simulate_catalog, simulate_injections

FIXED = {name: TRUTH[name] for name in TRUTH if name not in ("lam_0", "lam_1", "mu_memory")}
NESTED = {"sampler": "dynesty", "live_points": 40}
INPUTS = simulate_catalog(3, 40), simulate_injections(100)


class Stopped(BaseException):
    pass


@pytest.fixture
def calls(monkeypatch):
    """Counts calls of the exact posterior, and stops the fit at the call numbered ``stop``."""
    seen, original = {"count": 0, "stop": None}, Posterior.log_terms

    def counted(self, unit):
        seen["count"] += 1
        if seen["count"] == seen["stop"]:
            raise Stopped
        return original(self, unit)

    monkeypatch.setattr(Posterior, "log_terms", counted)
    return seen


@pytest.mark.parametrize("options", [{"chains": 2, "warmup": 20, "draws": 150}, NESTED])
def test_a_stopped_fit_resumes_to_the_same_draws_on_other_cores(
    options, calls, tmp_path, monkeypatch
):
    options = options | {"fixed": FIXED, "progress": False, "seed": 4}
    whole = fit_joint(*INPUTS, **options)
    total = calls["count"]
    calls.update(count=0, stop=int(0.8 * total))
    monkeypatch.setattr("bilby_memory_hier.population.joint.chains.cores", lambda: 1)
    with pytest.raises(Stopped):
        fit_joint(*INPUTS, checkpoint=tmp_path, **options)
    calls.update(count=0, stop=None)
    resumed = fit_joint(*INPUTS, checkpoint=tmp_path, **options)
    assert calls["count"] < 0.55 * total
    pd.testing.assert_frame_equal(resumed.samples, whole.samples)
    assert resumed.diagnostics == whole.diagnostics
    np.testing.assert_allclose(resumed.sample_log_likelihoods, whole.log_likelihoods(whole.samples))
    resumed.remove_checkpoint()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.filterwarnings("ignore:.*fork")
def test_dynestys_draws_depend_on_the_seed_and_not_on_the_processes():
    options = NESTED | {"fixed": FIXED, "progress": False}
    first, again, other = (
        fit_joint(*INPUTS, seed=seed, npool=npool, **options)
        for seed, npool in ((1, 1), (1, 2), (2, 1))
    )
    pd.testing.assert_frame_equal(first.samples, again.samples)
    assert first.log_bayes_factor == again.log_bayes_factor != other.log_bayes_factor
    assert "Raise --live-points" in first.problems[0]


def test_no_other_fit_takes_a_checkpoint(tmp_path, monkeypatch, caplog):
    def one_step(posterior, starts, checkpoint, *_):
        checkpoint.step("first", lambda: np.ones(1))
        raise Stopped

    def resumes(events=INPUTS[0], found=INPUTS[1], power=1, **options):
        def model(dataset, slope):
            return 1 + slope * (dataset["a_1"] ** power - 0.5)

        caplog.clear()
        options = NESTED | {"models": model, "priors": {"slope": Uniform(0, 1)}} | options
        with pytest.raises(Stopped):
            fit_joint(events, found, checkpoint=tmp_path, **options)
        return "Resuming" in caplog.text

    caplog.set_level(logging.INFO)
    monkeypatch.setattr("bilby_memory_hier.population.joint.nested.sample", one_step)
    assert not resumes()
    assert resumes(npool=2, max_variance=5.0, progress=False)
    edited = [frame.copy() for frame in INPUTS[0]]
    edited[1].loc[7, "prior"] *= 1 + 1e-9
    assert not resumes(events=edited)
    assert not resumes(found=INPUTS[1] | {"total_generated": 10**6})
    for change in (
        {"seed": 1},
        {"live_points": 41},
        {"event_threshold": 1},
        {"memory": False},
        {"fixed": {"sigma_memory": 0}},
        {"priors": {"slope": Uniform(0, 1.1)}},
    ):
        assert not resumes(**change)
    assert resumes()
    assert not resumes(power=2) and "other models" in caplog.text


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_damaged_file_is_not_used_and_a_pickle_is_not_run(tmp_path, caplog):
    def remembered(value):
        with Checkpoint(tmp_path, "abc", np.zeros(2)) as checkpoint:
            return checkpoint.step("only", lambda: np.array(value))

    assert (remembered(1), remembered(2)) == (1, 1)
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-30])
    assert remembered(3) == 3 and "damaged" in caplog.text
    arrays = dict(np.load(path))
    np.savez(path, **arrays | {"only": np.array([Trap(tmp_path / "ran")])})
    assert remembered(4) == 4 and not (tmp_path / "ran").exists()
