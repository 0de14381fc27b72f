import gzip
import json
import pickle
import subprocess
import sys

import bilby
import h5py
import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM

from bilby_memory_hier import InputError
from bilby_memory_hier.files.results import pesummary
from bilby_memory_hier.files.results.json_index import index_json, read_span
from bilby_memory_hier.files.results.read import NotAResult, read_analyses
from tests.event import builders


def saved(path, **meta_data):
    cosmology = FlatLambdaCDM(H0=67.9, Om0=0.3065)
    priors = {
        "a_1": bilby.core.prior.Uniform(0, 0.99, "a_1"),
        "luminosity_distance": bilby.gw.prior.UniformSourceFrame(
            10, 900, cosmology=cosmology, name="luminosity_distance"
        ),
    }
    posterior = builders.draw().assign(snr=[1j, 2, 3 - 1j, np.nan], text="x")
    result = bilby.core.result.Result(
        "GW170817_run",
        priors=priors,
        posterior=posterior,
        meta_data=meta_data,
        search_parameter_keys=["a_1"],
    )
    result.save_to_file(str(path))
    return result


@pytest.mark.parametrize("name", ["a.json", "a.hdf5"])
def test_a_bilby_result_reads_as_bilby_wrote_it(tmp_path, name):
    result = saved(tmp_path / name, command_line_args={"trigger_time": "1187008882.4"})
    (analysis,) = read_analyses(tmp_path / name)
    assert sorted(analysis.columns) == sorted(result.posterior) and analysis.size == 4
    for column in result.posterior:
        expected = result.posterior[column].to_numpy()[[1, 2]]
        np.testing.assert_array_equal(analysis.read([column], np.array([1, 2]))[column], expected)
    assert analysis.priors["a_1"] == repr(result.priors["a_1"])
    assert "cosmology=FlatLambdaCDM(" in analysis.priors["luminosity_distance"]
    assert "H0=67.9, Om0=0.3065" in analysis.priors["luminosity_distance"]
    assert (analysis.event_name, analysis.trigger_time) == ("GW170817", 1187008882.4)
    assert analysis.label is analysis.record is analysis.approximant is None
    with pytest.raises(InputError, match="has no column absent"):
        analysis.read(["a_1", "absent"])


@pytest.mark.parametrize("text, message", [('{"format_version": 3}', "Upgrade"), ("{", "damaged")])
def test_a_newer_or_damaged_record_is_refused(tmp_path, text, message):
    saved(tmp_path / "a.hdf5", bilby_memory_hier=text)
    with pytest.raises(InputError, match=message):
        _ = read_analyses(tmp_path / "a.hdf5")[0].record


def test_reading_imports_neither_bilby_nor_what_the_file_names(tmp_path):
    saved(path := tmp_path / "a.json", likelihood={"source": builders.draw})
    script = (
        "import sys; from bilby_memory_hier.files.results.read import read_analyses\n"
        "(a,) = read_analyses(sys.argv[1]); a.priors\n"
        "print(a.likelihood['source'], {'bilby', 'lal', 'tests'} & {*sys.modules})"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert printed.strip() == "tests.event.builders.draw set()"


def test_a_summary_table_is_read_in_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(pesummary, "_BLOCK_BYTES", 7 * 8 * len(builders.TRUTH))
    samples, rows = builders.draw(50), np.array([0, 6, 7, 30, 49])
    path = builders.write_summary(tmp_path / "a.h5", {"C00:A": builders.summary_label(samples)})
    (analysis,) = read_analyses(path)
    assert analysis.read(samples.columns).equals(samples)
    assert analysis.read(["ra"], rows).ra.tolist() == samples.ra[rows].tolist()
    assert analysis.approximant == "IMRPhenomXPHM" and analysis.config["mode_array"] is None


@pytest.mark.parametrize("name", ["a.json", "a.json.gz", "a.hdf5"])
def test_a_file_cut_anywhere_is_refused(tmp_path, name):
    saved(path := tmp_path / name.removesuffix(".gz"))
    whole = gzip.compress(path.read_bytes()) if name.endswith("gz") else path.read_bytes()
    for length in np.linspace(0, len(whole) - 1, 40).astype(int):
        (tmp_path / name).write_bytes(whole[:length])
        with pytest.raises(InputError, match=name):
            read_analyses(tmp_path / name)


def test_other_files_are_told_apart(tmp_path):
    with h5py.File(tmp_path / "strain.hdf5", "w") as file:
        file["strain/Strain"] = [1.0]
    (tmp_path / "list.json").write_text("[1, 2]")
    (tmp_path / "table.dat.gz").write_bytes(gzip.compress(b"a b\n1 2\n"))
    for name in ("strain.hdf5", "list.json", "table.dat.gz"):
        with pytest.raises(NotAResult):
            read_analyses(tmp_path / name)
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({}))
    with pytest.raises(InputError, match="is a pickle"):
        read_analyses(tmp_path / "a.pkl")


def random_json(rng, depth):
    kind = rng.integers(5 if depth else 3)
    text = "".join(rng.choice(list('ab"\\{}[],: é\n'), rng.integers(6)))
    if kind < 3:
        return [text, rng.normal(), None][kind]
    values = [random_json(rng, depth - 1) for _ in range(rng.integers(4))]
    return values if kind == 3 else {f"{text}{key}": value for key, value in enumerate(values)}


@pytest.mark.parametrize("indent", [None, 2])
def test_the_index_finds_every_member_of_random_json(tmp_path, indent):
    rng = np.random.default_rng(0)
    content = {str(key): {"in": random_json(rng, 4)} for key in range(300)}
    (tmp_path / "a.json").write_text(json.dumps(content, indent=indent))
    with open(tmp_path / "a.json", "rb") as file:
        index = index_json(file, depth=3)
        inner = [entry["in"] for entry in content.values() if isinstance(entry["in"], dict)]
        assert len(index) == 601 + sum(map(len, inner))
        for keys, span in index.items():
            value = content
            for key in keys:
                value = value[key]
            assert json.loads(read_span(file, span)) == value
