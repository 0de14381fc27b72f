import json

import numpy as np
import pytest

from bilby_memory_hier.files.results.fingerprint import fingerprint, has_other_rows, tied_columns


def table(count, seed=0):
    rng = np.random.default_rng(seed)
    return {"mass_1": rng.uniform(9, 90, count), "geocent_time": 1e9 + rng.random(count)}


def rows_of(columns, rows):
    return {name: values[rows] for name, values in columns.items()}


@pytest.mark.parametrize("count", [1, 7, 3000, 600_000])
def test_its_own_rows_pass_and_others_do_not_at_any_size(count):
    ours, rng = table(count), np.random.default_rng(1)
    recorded = json.loads(json.dumps(fingerprint(ours, 20_000)))
    assert len(json.dumps(recorded)) < 27_000
    for rows in (rng.permutation(count), rng.integers(count, size=count), np.arange(count)[::3]):
        assert not has_other_rows(recorded, rows_of(ours, rows))
    for name, step in (("mass_1", 1e-4), ("geocent_time", 1e-6)):
        edited = ours | {name: ours[name] + step * (np.arange(count) == count // 2)}
        assert has_other_rows(recorded, edited)
    half = rows_of(ours, slice(count // 2))
    merged = {
        name: np.append(half[name], values) for name, values in table(count // 100 + 1, 2).items()
    }
    assert has_other_rows(recorded, merged)


def test_one_strange_row_in_a_subset_is_found():
    recorded, strangers = fingerprint(table(2000)), table(300, seed=5)
    assert all(has_other_rows(recorded, rows_of(strangers, [row])) for row in range(300))


def test_a_stored_fingerprint_never_changes():
    ours = {"mass_1": np.array([30.0, 31.5]), "geocent_time": np.array([1e9, 1e9 + 0.25])}
    assert fingerprint(ours) == {
        "columns": ["geocent_time", "mass_1"],
        "distinct": 2,
        "digest": "d370a77a1fa12412",
        "filter": "rIARPgXIAEA=",
    }


def test_sampled_columns_stand_in_for_missing_ones():
    columns = ["chirp_mass", "H1_time", "theta_jn", "cos_theta_jn", "redshift", "log_likelihood"]
    assert tied_columns(columns) == ["H1_time", "chirp_mass", "log_likelihood", "theta_jn"]
