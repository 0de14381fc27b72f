"""Runs from another version of LAL.

lalsuite_7_25_1.npz has 12 samples of the simulated event of 230 solar masses that
validation/lal_drift.py made under that version, with their columns there, and its data.
"""

from pathlib import Path

import bilby
import lalsimulation
import numpy as np
import pandas as pd
import pytest

from bilby_memory_hier import InputError, add_memory
from bilby_memory_hier.cli.reweight import main
from bilby_memory_hier.core.amplitude import MEAN, STD
from bilby_memory_hier.event.compute import evaluate
from bilby_memory_hier.event.reweight import reweight_file
from bilby_memory_hier.files.results.read import read_analyses
from bilby_memory_hier.waveform.lal_versions import installed_version
from tests.event import builders
from validation import lal_drift

pytestmark = pytest.mark.skipif(installed_version() < (6, 2), reason="needs lalsuite 7.26 or later")

STORED = dict(np.load(Path(__file__).with_name("lalsuite_7_25_1.npz")))
POSTERIOR = pd.DataFrame({name: values for name, values in STORED.items() if " " not in name})
ERRORS = dict(lal_drift.errors())


def earlier_run(error=lambda name, frequencies, strain, asd: (strain, asd), version=None):
    grid = (lal_drift.RATE, lal_drift.DURATION)
    detectors = bilby.gw.detector.InterferometerList(["H1", "L1"])
    frequencies = np.arange(1025) / 4
    for each in detectors:
        stored = (
            STORED[f"{each.name} strain"].astype(complex),
            STORED[f"{each.name} asd"].astype(float),
        )
        strain, asd = error(each.name, frequencies, *stored)
        each.set_strain_data_from_frequency_domain_strain(strain, *grid, lal_drift.TIME - 2)
        each.power_spectral_density = bilby.gw.detector.PowerSpectralDensity(
            frequency_array=frequencies, asd_array=asd
        )
    likelihood = builders.likelihood(
        detectors, builders.generator(*grid[::-1], **lal_drift.ARGUMENTS)
    )
    run = builders.Run(likelihood, POSTERIOR.drop(columns=[MEAN, STD]))
    return run.result(lalsimulation_version=version or str(STORED["recorded version"])), likelihood


def test_a_small_change_goes_through_and_is_said(tmp_path, capsys):
    result, likelihood = earlier_run()
    result.save_to_file(str(path := tmp_path / "a.hdf5"))
    likelihood.interferometers.save_data(str(tmp_path))
    assert main([str(path), *builders.arguments_for(lal_drift.data_files(tmp_path))]) == 0
    assert "SpinTaylor has changed from the run's lalsimulation 6.1.0" in capsys.readouterr().out
    (analysis,) = read_analyses(path)
    proof, found = analysis.record["proof"], analysis.read([MEAN, STD])
    assert proof["proven"] and proof["lal_drift"]["installed"] == lalsimulation.__version__
    change = found[MEAN] / found[STD] - POSTERIOR[MEAN] / POSTERIOR[STD]
    assert 0.01 < np.sqrt(np.mean(change**2)) < 0.1


def test_the_same_misses_are_refused_in_a_run_from_this_version():
    with pytest.raises(InputError, match="the strain differs"):
        add_memory(*earlier_run(version=lalsimulation.__version__))


@pytest.mark.parametrize("who", ["H1", "L1", "H1 and L1"])
@pytest.mark.parametrize(
    "error",
    [
        "gain off by 0.01",
        "ASD off by 0.01",
        "shifted by 1/4096 s",
        "shifted by 1/-4096 s",
        "0.1 of other noise (0)",
    ],
)
def test_wrong_data_are_still_caught(who, error):
    with pytest.raises(InputError, match="not drawn with this likelihood.*lalsuite==7.25.1"):
        add_memory(*earlier_run(ERRORS[f"{who}: {error}"]))


def test_a_large_change_is_refused_before_the_long_run_unless_it_missed_the_run(
    data, tmp_path, monkeypatch
):
    waveforms = builders.generator(waveform_approximant="IMRPhenomXO4a")
    run = builders.Run.of(builders.likelihood(waveforms=waveforms), builders.draw(2))
    version = {"lalsimulation_version": "lalsimulation_version=6.0.0, lalsimulation_git_version="}
    (outcome,) = reweight_file(run.save(tmp_path / "a.hdf5", **version), **data)
    assert outcome.record["proof"]["proven"] and "lal_drift" not in outcome.record["proof"]

    changed = run.posterior.assign(H1_optimal_snr=1.003 * run.posterior.H1_optimal_snr)
    monkeypatch.delattr(evaluate.Evaluator, "__call__")
    with pytest.raises(InputError, match=r'model has changed.*pip install "lalsuite==7\.24"'):
        reweight_file(run.save(tmp_path / "a.hdf5", changed, **version), **data)
