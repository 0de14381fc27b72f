"""Release 0.1.0 wrote the files in version_1/, from the simulated run in builders."""

import gzip
import json
from pathlib import Path

import bilby
import numpy as np
import pandas as pd
import pytest

from bilby_memory_hier import InputError, add_memory, fit_memory, load_posteriors
from bilby_memory_hier.cli import reweight_job
from bilby_memory_hier.core.amplitude import COLUMNS, MEAN
from bilby_memory_hier.event.options import Options
from bilby_memory_hier.event.reweight import process_file, reweight_file
from bilby_memory_hier.files.results.read import read_analyses
from tests.event import builders

XPHM = "C01:IMRPhenomXPHM"


@pytest.fixture
def old(tmp_path):
    def unpack(name):
        packed = Path(__file__).with_name("version_1") / f"{name}.gz"
        (tmp_path / name).write_bytes(gzip.decompress(packed.read_bytes()))
        return tmp_path / name

    return unpack


def labelled(path):
    return next(each for each in read_analyses(path) if each.label in (None, XPHM))


@pytest.mark.parametrize("name", ["result.hdf5", "result.json", "release.h5"])
def test_it_gives_the_same_fit_and_then_gains_what_it_lacks(old, data, run, name):
    (event,) = load_posteriors(path := old(name), population=False)
    assert event.attrs["proven"] and event.attrs["record"]["format_version"] == 1
    summary = fit_memory([event]).summary
    assert summary["background"] is None
    assert summary["mu_memory"]["median"] == pytest.approx(8.32745, abs=1e-3)
    assert summary["log_bayes_factor"] == pytest.approx(-1.74339, abs=1e-4)

    before = labelled(path).read(labelled(path).columns)
    for status in ("done", "skipped"):
        (outcome,) = reweight_file(path, labels="IMRPhenomXPHM", **data)
        assert (outcome.status, outcome.record["format_version"]) == (status, 2)
    after = labelled(path)
    assert after.read(before.columns).equals(before)
    assert after.record["slides"].keys() == {"paper", "completed"}
    completed = builders.WRITTEN[3:]
    expected = add_memory(builders.draw(8), run.likelihood)[completed]
    np.testing.assert_allclose(after.read(completed), expected, rtol=1e-6)
    assert load_posteriors(path, population=False)[0].attrs["proven"]


def test_columns_forced_onto_rift_are_never_used(old, data):
    path = old("release.h5")
    assert load_posteriors(path, population=False)[0].attrs["label"] == XPHM
    for label in ("SEOBNRv4PHM", "Mixed"):
        with pytest.raises(InputError, match="RIFT"):
            load_posteriors(path, labels=label, population=False)
    outcomes = process_file(path, Options(allow_unproven=True, **data))
    assert [("RIFT" in each.reason, each.status) for each in outcomes] == [
        (False, "done"),
        (True, "failed"),
        (True, "failed"),
    ]


def test_off_source_columns_are_not_fitted(old):
    with pytest.raises(InputError, match="data lack the signal"):
        load_posteriors(old("off_source.json"), population=False)


CHANGES = {
    "shuffled": (lambda frame: frame.iloc[::-1], True),
    "subset": (lambda frame: frame[:5], True),
    "resampled": (lambda frame: frame.iloc[[0, 0, 1, 2, 2, 2, 5, 7]], True),
    "edited": (lambda frame: frame.assign(**{MEAN: [0, *frame[MEAN][1:]]}), False),
    "merged": (lambda frame: pd.concat([frame, frame.assign(**{MEAN: frame[MEAN] + 1})]), False),
    "merged with a plain run": (
        lambda f: pd.concat([f[:3], f[3:6].drop(columns=[*COLUMNS])]),
        False,
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_its_record_is_checked_as_far_as_it_can_be(old, data, name):
    result = bilby.read_in_result(path := old("result.json"))
    change, is_fine = CHANGES[name]
    result.posterior = change(result.posterior)
    result.save_to_file(str(path), overwrite=True)
    if is_fine:
        assert load_posteriors(path, population=False)[0].attrs["proven"]
        return
    for use in (lambda: load_posteriors(path), lambda: reweight_file(path, **data)):
        with pytest.raises(InputError, match="does not describe these rows"):
            use()


def test_columns_of_other_data_are_not_kept_under_a_new_proof(old, data, tmp_path):
    path = old("result.hdf5")
    np.savetxt(tmp_path / "psd.txt", builders.psd_table("H1") * [1, 1.2])
    wrong = data | {"psd": data["psd"] | {"H1": tmp_path / "psd.txt"}}
    before = path.read_bytes()
    with pytest.raises(InputError, match="not those of this likelihood.*--overwrite"):
        reweight_file(path, allow_unproven=True, **wrong)
    assert path.read_bytes() == before


def test_a_dag_that_was_waiting_still_runs(old, run, tmp_path, monkeypatch):
    content = json.loads((listing := old("jobs.json")).read_text())
    listing.write_text(json.dumps(content | {"folder": str(tmp_path)}))
    builders.write_data(tmp_path)
    path = run.save(tmp_path / "waiting.json")
    monkeypatch.chdir("/")
    assert [reweight_job.main([str(listing), job]) for job in "120"] == [0, 0, 0]
    builders.assert_columns(path, run.expected)
