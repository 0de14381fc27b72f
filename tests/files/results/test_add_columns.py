import h5py
import numpy as np
import pytest

from bilby_memory_hier.files.results.add_columns import Addition, write_columns
from bilby_memory_hier.files.results.read import read_analyses

RECORD = {"format_version": 1, "proof": {"proven": True}}


@pytest.mark.pipe
def test_gwpopulation_pipe_reads_the_new_columns(gw150914):
    collection = pytest.importorskip("gwpopulation_pipe.data_collection")
    path, values = gw150914 / "pesummary.h5", np.arange(284.0)
    write_columns(path, {each: Addition({"new": values}, RECORD) for each in read_analyses(path)})
    posterior, _ = collection.load_posterior_from_meta_file(
        str(path), ["Mixed"], {**collection.DEFAULT_PARAMETER_MAPPING, "new": "new"}
    )
    np.testing.assert_array_equal(posterior["new"], values)


def test_a_compressed_table_stays_so_and_a_linked_group_is_not_written_through(tmp_path):
    table = np.rec.fromarrays([np.arange(5, dtype="f4"), np.arange(5)], names="x,n")
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        for label in "ab":
            file.create_dataset(f"{label}/posterior_samples", data=table, compression="gzip")
        file["b/meta_data/other/kept"] = [1]
        file["a/meta_data"] = h5py.SoftLink("/b/meta_data")
    write_columns(
        path, {read_analyses(path)[0]: Addition({"y": np.ones(2)}, RECORD, np.array([1, 4]))}
    )
    first, second = read_analyses(path)
    assert (first.record, second.record, first.meta("kept")) == (RECORD, None, 1)
    with h5py.File(path) as file:
        written = file["a/posterior_samples"]
        assert written.compression == "gzip" and written.dtype["x"] == "f4"
        assert written[()].tolist() == [(1, 1, 1), (4, 4, 1)]


@pytest.mark.parametrize("meta_data", ["", ', "meta_data": null', ', "meta_data": { }'])
def test_json_without_meta_data_gains_the_record(tmp_path, meta_data):
    (path := tmp_path / "a.json").write_text(
        f'{{"posterior": {{"content": {{"x": [1]}}}}{meta_data}}}'
    )
    write_columns(path, {read_analyses(path)[0]: Addition({"y": np.array([np.nan])}, RECORD)})
    (analysis,) = read_analyses(path)
    assert analysis.record == RECORD and np.isnan(analysis.read(["y"]).y[0])
