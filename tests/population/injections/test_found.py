"""gwpopulation's own dict of injections, and whether injections cover the events."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from bilby_memory_hier import InputError, fit_joint, joint_likelihood, load_injections
from bilby_memory_hier.cli.fit import main as fit
from bilby_memory_hier.population.injections.coverage import check_coverage
from bilby_memory_hier.population.simulate import simulate_catalog, simulate_injections
from tests.population import event_builders as build

BASE = ["mass_1", "mass_ratio", "redshift"]


@pytest.fixture(scope="module")
def found():
    return simulate_injections(2000)


def assert_same(first, second, rtol=1e-12):
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_allclose(first[name], second[name], rtol=rtol)


@pytest.mark.parametrize("form", ["numpy", "jax", "csv", "dat"])
def test_gwpopulations_dict_comes_back_as_it_was(tmp_path, found, form):
    path = tmp_path / f"injections.{form}"
    if form in ("csv", "dat"):
        build.write_table(path, pd.DataFrame(found))
    else:
        xp = pytest.importorskip("jax.numpy") if form == "jax" else np
        path.write_bytes(pickle.dumps({name: xp.asarray(1.0 * found[name]) for name in found}))
    assert_same(load_injections(path), found, rtol=1e-6)
    for option in ({"far_threshold": 0.25}, {"snr_threshold": 0.25}, {"snr_threshold": 10}):
        with pytest.raises(InputError, match="has nothing to cut"):
            load_injections(path, **option)


def test_injections_with_bilbys_detector_frame_mass_are_refused(tmp_path, found):
    table = pd.DataFrame(found).assign(mass_1_source=found["mass_1"])
    assert_same(load_injections(build.write_table(tmp_path / "a.csv", table)), found, rtol=1e-6)
    table["mass_1"] *= 1 + table["redshift"]
    with pytest.raises(InputError, match="mass_1 is not mass_1_source"):
        load_injections(build.write_table(tmp_path / "a.csv", table))


def test_a_pickle_is_only_read_for_its_arrays(tmp_path, found):
    class Note:
        def __reduce__(self):
            return open, (str(tmp_path / "written"), "w")

    path = tmp_path / "injections.pkl"
    path.write_bytes(pickle.dumps(found | {"note": Note()}))
    assert_same(load_injections(path), found)
    assert not (tmp_path / "written").exists()
    for content, message in (
        (found | {"prior": Note()}, "not a number or an array"),
        (pd.DataFrame(found), "not of a dict of arrays"),
        ({name: found[name] for name in [*BASE, "prior"]}, "has no total_generated"),
        ({name: found[name] for name in [*BASE, "prior", "total_generated"]}, "no column a_1"),
    ):
        path.write_bytes(pickle.dumps(content))
        with pytest.raises(InputError, match=message):
            load_injections(path)


@pytest.mark.pipe
@pytest.mark.parametrize("names", [[*BASE, "chi_eff"], ["mass_1", "mass_2", "redshift"]])
def test_the_pipes_pickle_agrees_with_the_file_that_it_came_from(tmp_path, found, names):
    helper = pytest.importorskip("gwpopulation_pipe.vt_helper")
    release, saved = tmp_path / "release.hdf", tmp_path / "injections.pkl"
    spins = np.random.default_rng(0).uniform(0, 1, (2, len(found["prior"])))
    build.write_injections(release, found | dict(zip(["a_1", "a_2"], spins, strict=True)))
    options = {"vt_ifar_threshold": 1, "vt_snr_threshold": 10, "parameters": names}
    helper.dump_injection_data(SimpleNamespace(vt_file=str(release), **options), saved)
    for wanted in (names, BASE):
        theirs, ours = (load_injections(each, parameters=wanted) for each in (saved, release))
        # The pipe's spins reach 1, and ours the largest that was found.
        ratio = theirs.pop("prior") / ours.pop("prior")
        assert np.quantile(np.abs(ratio / np.median(ratio) - 1), 0.99) < 0.01
        assert_same(theirs, ours, rtol=1e-9)


def test_injections_that_end_early_are_refused_before_sampling(tmp_path, found, capsys):
    events = simulate_catalog(12, 50, seed=1)
    near = found["redshift"] < 0.25
    short = {
        name: np.asarray(each)[near] if np.ndim(each) else each for name, each in found.items()
    }
    for route in (joint_likelihood, fit_joint):
        with pytest.raises(InputError, match="do not cover the events in redshift"):
            route(events, short)
    files = [build.write_table(tmp_path / f"{i}.csv", frame) for i, frame in enumerate(events)]
    build.write_injections(tmp_path / "short.hdf", short)
    arguments = [*files, "--injections", tmp_path / "short.hdf", "--outdir", tmp_path / "out"]
    assert fit(list(map(str, arguments))) != 0
    assert "do not cover the events in redshift" in capsys.readouterr().err


def test_our_simulations_are_covered():
    for seed in range(4):
        check_coverage(simulate_catalog(40, 30, seed=seed), simulate_injections(300, seed=seed))


def test_gwtc3s_events_are_covered_by_its_injections_ranges(real_data):
    rng = np.random.default_rng(0)
    rows = pd.read_csv(real_data / "gwosc-event-versions.csv")
    rows = rows[rows["catalog"].str.contains("confident") & (rows["mass_2_source"] > 3)]

    def samples(row, name):
        low, high = (row[name] + row[f"{name}_{end}"] for end in ("lower", "upper"))
        return row[name] * rng.lognormal(0, np.log(high / low) / 3.29, 300)

    names = {"mass_1": "mass_1_source", "mass_2": "mass_2_source", "redshift": "redshift"}
    events = [{n: samples(row, names[n]) for n in names} for _, row in rows.iterrows()]
    injections = {name: rng.uniform(2, 100, 40_000) for name in ("mass_1", "mass_2")}
    injections["redshift"] = 1.9 * rng.power(1.5, 40_000)
    assert len(events) > 80
    check_coverage(events, injections)
    check_coverage(sorted(events, key=lambda event: event["mass_1"].mean())[-3:], injections)
    with pytest.raises(InputError, match="in mass_1"):
        check_coverage(events, injections | {"mass_1": injections["mass_1"] / 2})
