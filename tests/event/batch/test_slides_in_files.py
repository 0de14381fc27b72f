"""The slides go wherever an analysis' columns go."""

import json

import numpy as np
import pandas as pd
import pytest

from bilby_memory_hier import add_memory, fit_memory, load_posteriors
from bilby_memory_hier.cli.reweight import main
from bilby_memory_hier.event.reweight import reweight_file
from bilby_memory_hier.files.results.read import read_analyses
from bilby_memory_hier.files.results.slides import read_slides
from tests.event import builders
from tests.event.builders import Run, summary_label, write_summary

FIRST, SECOND, MIXED = "C01:IMRPhenomXPHM", "C01:IMRPhenomXPHM:Flipped", "C01:Mixed"


def slides_by_label(path):
    return {each.label: read_slides(each.record, "completed", "") for each in read_analyses(path)}


def assert_same(found, expected):
    assert np.array_equal(found.lags, expected.lags)
    np.testing.assert_allclose(
        found.scores, expected.scores, atol=3e-3 * abs(expected.scores).max()
    )
    for name in ("zero_lag", "variance", "sample_spread", "effective_samples", "trials"):
        assert getattr(found, name) == pytest.approx(getattr(expected, name), rel=1e-3), name


def slid_directly(samples, likelihood):
    return read_slides(add_memory(samples, likelihood).attrs["record"], "completed", "")


@pytest.fixture(scope="module")
def release(run, data, tmp_path_factory):
    """Two labels of unequal size and opposite signs of memory, and a Mixed one with all rows."""
    samples = builders.draw(2, seed=1)
    samples[["psi", "phase"]] += np.pi / 2
    flipped = Run.of(run.likelihood, samples).posterior
    both = pd.concat([run.posterior, flipped], ignore_index=True)
    tables = {FIRST: run.posterior, SECOND: flipped, MIXED: both}
    path = tmp_path_factory.mktemp("slides") / "release.h5"
    write_summary(path, {label: summary_label(table) for label, table in tables.items()})
    size = path.stat().st_size
    reweight_file(path, strain=data["strain"])
    return path, tables, size


def test_mixed_has_the_slides_of_its_own_rows(release, run):
    path, tables, size = release
    for label, found in slides_by_label(path).items():
        assert_same(found, slid_directly(tables[label], run.likelihood))
    assert path.stat().st_size - size < 15_000 * len(tables)


def test_a_slim_subset_keeps_the_slides_of_the_whole_posterior(release, tmp_path):
    copy = tmp_path / "slim.h5"
    reweight_file(release[0], output=copy, labels=SECOND, slim=True, max_samples=1)
    assert_same(slides_by_label(copy)[SECOND], slides_by_label(release[0])[SECOND])
    background = fit_memory(load_posteriors(copy, population=False)).summary["background"]
    assert background["n_events"] == 1 and not background["changed_rows"]


def test_a_new_subset_is_slid_itself(run, data, result, tmp_path):
    reweight_file(result, output=tmp_path / "few.hdf5", max_samples=2, **data)
    (few,) = read_analyses(tmp_path / "few.hdf5")
    expected = slid_directly(few.read(few.columns), run.likelihood)
    assert_same(slides_by_label(few.path)[None], expected)


def test_a_record_without_slides_gains_them(run, data, tmp_path):
    result = add_memory(run.result(), run.likelihood)
    record = json.loads(result.meta_data["bilby_memory_hier"])
    expected = read_slides(record, "completed", "")
    del record["slides"]
    result.meta_data["bilby_memory_hier"] = json.dumps(record)
    result.save_to_file(str(path := tmp_path / "a.json"))
    assert reweight_file(path, **data)[0].status == "done"
    assert_same(slides_by_label(path)[None], expected)


def test_the_command_flags_a_psd_that_is_too_low(data, tmp_path, capsys):
    detectors, psd = builders.interferometers(), {}
    for each in detectors:
        each.power_spectral_density.psd_array = each.power_spectral_density.psd_array / 3
        psd[each.name] = tmp_path / f"{each.name}.txt"
        np.savetxt(psd[each.name], builders.psd_table(each.name) / [1, 3])
    path = Run.of(builders.likelihood(detectors)).save(tmp_path / "a.hdf5")
    assert main([str(path), *builders.arguments_for(data | {"psd": psd})]) == 0
    assert "NOT WHAT ITS PSD SAYS" in capsys.readouterr().out
    assert slides_by_label(path)[None].variance == pytest.approx(3, rel=0.25)
