"""The fits take columns that the reweighter really wrote, and only while their record holds."""

import json

import bilby
import h5py
import numpy as np
import pytest

from bilby_memory_hier import (
    InputError,
    MemoryLikelihood,
    add_memory,
    binary_black_hole_with_memory,
    fit_memory,
    load_posteriors,
)
from bilby_memory_hier.cli.configure import main as configure
from bilby_memory_hier.cli.fit import main as fit
from bilby_memory_hier.core.amplitude import LOG_WEIGHT
from bilby_memory_hier.core.terms import event_terms
from tests.event import builders
from tests.population import event_builders as build


@pytest.fixture(scope="module")
def run():
    return builders.Run.of()


@pytest.fixture(scope="module")
def reweighted(run):
    return add_memory(run.result(), run.likelihood)


def test_an_edit_is_noticed_in_a_frame_and_in_a_file(run, reweighted, tmp_path):
    frame = add_memory(run.posterior, run.likelihood)
    assert fit_memory([frame[::-1]]).summary["n_events"] == 1
    edited = frame.assign(psi=frame["psi"] + 0.1)
    for route in (fit_memory, lambda events: MemoryLikelihood(events, lambda dataset: 1.0)):
        with pytest.raises(InputError, match="does not describe these rows"):
            route([edited])
    path = tmp_path / "a.hdf5"
    reweighted.save_to_file(str(path))
    [event] = load_posteriors(path, population=False)
    assert event.attrs["proven"] and event.attrs["convention_known"]
    assert sorted(event.attrs["templates"]) == ["completed", "paper"]
    with h5py.File(path, "r+") as file:
        file["posterior/psi"][0] += 0.1
    with pytest.raises(InputError, match="does not describe these rows"):
        load_posteriors(path, population=False)


def test_a_run_that_sampled_the_amplitude_survives_an_export(tmp_path):
    likelihood = builders.likelihood(
        waveforms=builders.generator(source=binary_black_hole_with_memory)
    )
    samples = builders.draw().assign(memory_amplitude=[-90.0, -20, 30, 80])
    result = builders.Run.of(likelihood, samples).result()
    result.priors["memory_amplitude"] = bilby.core.prior.Uniform(-100, 100)
    frame = add_memory(result, likelihood).posterior.select_dtypes(float)
    [event] = load_posteriors(build.write_table(tmp_path / "a.csv", frame), population=False)
    for template in ("paper", "completed"):
        excess = event_terms(frame, template).log_excess
        assert np.ptp(excess) > 1e-3
        np.testing.assert_allclose(event_terms(event, template).log_excess, excess, atol=1e-9)
    bare = frame.drop(columns=[LOG_WEIGHT, *frame.filter(like="completed")])
    with pytest.raises(InputError, match="its run included memory"):
        load_posteriors(build.write_table(tmp_path / "a.csv", bare), population=False)


def test_the_pipe_may_not_pass_over_a_proven_label(reweighted, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = reweighted.posterior.select_dtypes(float)
    record = json.loads(reweighted.meta_data["bilby_memory_hier"])
    path = build.write_summary(tmp_path / "GW150914.h5", {"A": frame, "B": frame})
    with h5py.File(path, "r+") as file:
        for label, proven in (("A", False), ("B", True)):
            text = json.dumps(record | {"proof": record["proof"] | {"proven": proven}})
            file[f"{label}/meta_data/other/bilby_memory_hier"] = np.array([text.encode()])
    (tmp_path / "run.prior").write_text("amax = 1\n")
    (tmp_path / "run.ini").write_text(
        "all-models = {mag: [iid]}\nprior-file = run.prior\nparameters = [a_1, a_2]\n"
        "sample-regex = {O1: *.h5}\npreferred-labels = [A, B]\n"
    )
    assert configure(["run.ini", "--output", "new.ini"]) != 0
    assert "though B is proven" in capsys.readouterr().err


def test_a_second_fit_into_the_events_folder_takes_only_the_events(tmp_path):
    for seed in range(3):
        build.write_table(tmp_path / f"{seed}.csv", build.samples(seed, 30).filter(like="memory"))
    assert fit([str(tmp_path), "--outdir", str(tmp_path)]) == 0
    assert [event.attrs["name"] for event in load_posteriors(tmp_path)] == ["0", "1", "2"]
