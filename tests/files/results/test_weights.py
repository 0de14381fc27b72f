import bilby
import numpy as np
import pandas as pd
import pytest

from bilby_memory_hier import InputError
from bilby_memory_hier.files.results.read import open_event
from bilby_memory_hier.files.results.weights import RESAMPLED_KEY, read_log_weights, spent_columns
from tests.population.event_builders import samples, write_bilby, write_summary, write_table

WEIGHTS = np.random.default_rng(0).uniform(0.1, 1, 200)


def read(path, index=0):
    return read_log_weights(open_event(path)[index])


@pytest.mark.parametrize("column", [{"weights": WEIGHTS}, {"log_weight": np.log(WEIGHTS)}])
def test_weights_count_in_every_kind_of_file(tmp_path, column):
    frame = samples(0).assign(**column)
    for path in (
        write_bilby(tmp_path / "a.hdf5", frame),
        write_summary(tmp_path / "b.h5", {"run": frame}),
        write_table(tmp_path / "c.csv", frame),
    ):
        assert np.exp(read(path)) == pytest.approx(WEIGHTS / WEIGHTS.max())


@pytest.mark.parametrize("extension", ["hdf5", "json"])
@pytest.mark.parametrize("nested", [True, False])
def test_the_column_that_bilby_leaves_behind_is_spent(tmp_path, extension, nested):
    rows = pd.DataFrame({"x": WEIGHTS, "log_likelihood": 0.0, "log_prior": 0.0})
    result = bilby.core.result.Result(
        label="run",
        sampler="dynesty",
        search_parameter_keys=["x"],
        priors=bilby.core.prior.PriorDict({"x": bilby.core.prior.Uniform(0, 1)}),
        posterior=rows.assign(weights=WEIGHTS**2),
        nested_samples=rows.assign(weights=WEIGHTS),
        meta_data={},
    )
    assert spent_columns(result) == []
    result = bilby.core.result.reweight(result, use_nested_samples=nested)
    path = tmp_path / f"run.{extension}"
    result.save_to_file(filename=str(path), extension=extension)
    if nested:
        assert read(path) is None
        assert spent_columns(result) == ["weights"]
    else:
        with pytest.raises(InputError, match="may or may not still apply"):
            read(path)


def test_pesummary_keeps_the_flag_and_mixed_has_no_common_scale(tmp_path):
    labels = dict.fromkeys(["C01:A", "C01:Mixed"], samples(0).assign(weights=WEIGHTS))
    flag = {f"meta_data/other/{RESAMPLED_KEY}": "True"}
    spent = write_summary(tmp_path / "a.h5", labels, texts=flag)
    assert read(spent, 0) is None and read(spent, 1) is None
    with pytest.raises(InputError, match="pools weighted samples"):
        read(write_summary(tmp_path / "b.h5", labels), 1)
