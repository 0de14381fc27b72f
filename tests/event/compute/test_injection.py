"""Which data get the (2, 0) ringdown in ``completed``."""

import copy

import numpy as np
import pytest

from bilby_memory_hier import add_memory
from bilby_memory_hier.event.reweight import reweight_file
from bilby_memory_hier.files.results.read import read_analyses
from tests.event import builders
from tests.event.builders import CONFIG, TRUTH, WRITTEN, summary_label


def check(record, columns, expected):
    assert record["ringdown"] == expected
    assert np.array_equal(*np.hsplit(columns[WRITTEN].to_numpy(), 2)) == (expected != "added")


@pytest.mark.parametrize(
    "injection, expected",
    [
        (None, "added"),
        (TRUTH, "not in the injection"),
        (TRUTH | {"axisymmetric_ringdown": True}, "added"),
        (TRUTH | {"waveform_approximant": "NRSur7dq4"}, "added"),
    ],
)
def test_a_scripts_injection_wherever_it_is_recorded(run, data, tmp_path, injection, expected):
    likelihood = copy.deepcopy(run.likelihood)
    likelihood.interferometers[0].meta_data["parameters"] = injection
    frame = add_memory(run.posterior, likelihood)
    check(frame.attrs["record"], frame, expected)

    likelihood.interferometers.to_pickle(str(tmp_path), "data")
    told = run.result()
    told.injection_parameters = injection
    for result, files in ((run.result(), {"data_dump": tmp_path / "data_H1L1.pkl"}), (told, data)):
        result.save_to_file(str(path := tmp_path / "a.hdf5"), overwrite=True)
        (outcome,) = reweight_file(path, **files)
        check(outcome.record, read_analyses(path)[0].read(WRITTEN), expected)


@pytest.mark.parametrize(
    "settings, expected",
    [
        ({"injection": "False", "injection-waveform-approximant": "IMRPhenomD"}, "added"),
        ({"injection": "True"}, "not in the injection"),
        ({"injection": "True", "injection-waveform-approximant": "NR_hdf5"}, "added"),
        ({"injection": "True", "injection-frequency-domain-source-model": "my.model"}, "added"),
    ],
)
def test_a_configured_injection(run, data, tmp_path, settings, expected):
    nothing = np.rec.fromarrays([[np.nan], [np.nan]], names="mass_1,psi")
    label = summary_label(run.posterior, {"config": CONFIG | settings}, injection_data=nothing)
    labels = {"run": label, "Mixed": summary_label(run.posterior, {})}
    path = builders.write_summary(tmp_path / "a.h5", labels)
    reweight_file(path, strain=data["strain"])
    for analysis in read_analyses(path):
        check(analysis.record, analysis.read(WRITTEN), expected)
