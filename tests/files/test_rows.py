import numpy as np
import pandas as pd
import pytest

from bilby_memory_hier.core.amplitude import COLUMNS, MEAN, STD
from bilby_memory_hier.event.batch.mixed import fill_mixed
from bilby_memory_hier.files.results.add_columns import Addition
from bilby_memory_hier.files.results.read import read_analyses
from bilby_memory_hier.files.rows import RowIndex, row_hashes
from bilby_memory_hier.population.pipe.join import join, keyed_rows
from tests.population import event_builders as build


def test_rows_are_found_as_a_plain_search_finds_them():
    rng, values = np.random.default_rng(0), [0.0, -0.0, 1.0, np.nextafter(1, 2), np.nan, -np.nan]
    ours, theirs = (pd.DataFrame(rng.choice(values, (60, 3))) for _ in range(2))
    expected = [
        next((i for i, own in enumerate(ours.values) if np.array_equal(own, row, True)), -1)
        for row in theirs.values
    ]
    assert RowIndex(ours).find(theirs).tolist() == expected
    assert min(expected) == -1 < max(expected)


def test_a_hash_depends_on_the_values_alone():
    def splitmix64(x):
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        return x ^ x >> 31

    one, two = 0x3FF0 << 48, 0x4000 << 48
    for dtype in (float, ">f8", np.float32, int):
        table = {"a": np.array([1], dtype), "b": np.array([2], dtype)}
        assert row_hashes(table).tolist() == [splitmix64(splitmix64(one) ^ two)]


def test_mixed_and_the_pipe_give_a_row_the_same_memory(tmp_path):
    names = ["mass_1", "a_1", "a_2", "luminosity_distance"]
    parent = build.samples(0).assign(a_2=0.0, memory_log_weight=0.0)
    parent.loc[7, "a_1"] = np.nan
    drawn = parent.iloc[[7, 3, 3, 150]]
    keys = drawn[names].assign(a_2=-0.0)
    path = build.write_summary(tmp_path / "a.h5", {"C01:A": parent, "C01:Mixed": keys})
    label, mixed = read_analyses(path)
    waveform = dict(sign_measured=True, quadrupole_only=False, has_32_mode=True, start_error=0)
    record = {"waveform": waveform, "proof": {"proven": True}, "ringdown": "added"}
    filled, _ = fill_mixed(
        mixed,
        None,
        [label],
        lambda each, rows: Addition(each.posterior(rows).numbers(COLUMNS), record),
    )
    rows = keyed_rows(label, dict(zip(names, names, strict=True)))
    score, precision, *_ = join({name: keys[name].to_numpy() for name in names}, [("a", rows)])
    for name, values in {MEAN: score / precision, STD: precision**-0.5}.items():
        assert filled[name].tolist() == drawn[name].tolist() == pytest.approx(values)
