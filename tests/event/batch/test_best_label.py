"""--best-label and --slim, on a simulated release."""

import re
import shlex

import h5py
import numpy as np
import pytest

from bilby_memory_hier import InputError, load_posteriors
from bilby_memory_hier.cli import reweight_job
from bilby_memory_hier.cli.reweight import main
from bilby_memory_hier.core.amplitude import MEAN
from bilby_memory_hier.event.batch.analyses import Analyses
from bilby_memory_hier.event.compute import evaluate
from bilby_memory_hier.event.reweight import reweight_file
from bilby_memory_hier.files.results.read import read_analyses
from bilby_memory_hier.files.results.rift import is_rift
from tests.event import builders
from tests.event.batch.test_summary_files import LALINFERENCE
from tests.event.builders import CONFIG, assert_columns, summary_label, write_summary
from tests.population.event_builders import EUCLIDEAN_PRIORS

SURROGATE, RIFT, XO4A, XPHM, OTHER = (
    f"C01:{model}" for model in ("NRSur7dq4", "SEOBNRv4PHM", "IMRPhenomXO4a", "IMRPhenomXPHM", "A")
)


def write_release(run, path):
    """Before XPHM come a model that cannot run, RIFT, and a label whose proof misses."""
    missed = run.posterior.assign(H1_optimal_snr=1.1 * run.posterior.H1_optimal_snr)
    priors = {"analytic": {name: [text] for name, text in EUCLIDEAN_PRIORS.items()}}
    bulk = {
        "skymap": {"data": np.ones(50_000)},
        "priors": priors | {"samples": {"a": np.ones(50_000)}},
    }
    labels = {
        OTHER: summary_label(run.posterior, {"config": CONFIG | {"waveform-approximant": "None"}}),
        SURROGATE: summary_label(
            run.posterior, {"config": CONFIG | {"waveform-approximant": "No"}}
        ),
        RIFT: summary_label(builders.draw(), LALINFERENCE),
        XO4A: summary_label(missed),
        XPHM: summary_label(run.posterior, **bulk),
        "C01:Mixed": summary_label(run.posterior, {}),
    }
    return write_summary(path, labels)


@pytest.fixture
def release(run, tmp_path):
    return write_release(run, tmp_path / "GW170817_cosmo.h5")


def reweighted(path):
    return [each for each in read_analyses(path) if MEAN in each.columns]


@pytest.mark.parametrize("flags", [[], ["--allow-unproven"]])
def test_the_first_label_that_is_proven_is_done_once(
    run, release, data, capsys, monkeypatch, flags
):
    arguments = [str(release), "--best-label", *flags, *builders.arguments_for(data)]
    assert main(arguments) == 0
    (done,) = reweighted(release)
    assert done.label == XPHM == load_posteriors(release, population=False)[0].attrs["label"]
    assert_columns(done, run.expected)
    reasons = done.record["passed_over"]
    assert list(reasons) == [SURROGATE, RIFT, XO4A]
    assert "RIFT" in reasons[RIFT] and "H1 optimal SNR" in reasons[XO4A]
    monkeypatch.delattr(Analyses, "rebuild")
    assert main(arguments) == 0
    assert capsys.readouterr().out.count(f"passed over {RIFT}: this label comes from RIFT") == 2


def test_with_no_label_to_prove_every_reason_is_given(release, data):
    options = dict(best_label=True, labels=[XO4A, RIFT], **data)
    with pytest.raises(InputError, match=f"none of its labels.*\n  {XO4A}: .*\n  {RIFT}: .*RIFT"):
        reweight_file(release, **options)
    (outcome,) = reweight_file(release, allow_unproven=True, **options)
    assert (outcome.label, outcome.record["proof"]["proven"]) == (XO4A, False)
    (outcome,) = reweight_file(release, best_label=True, **data)
    assert outcome.record["passed_over"][XO4A] == "the columns that it has were never proven."


@pytest.mark.parametrize(
    "config, entries",
    [({}, {}), ({"data-dict": "{H1:/frames/H.gwf}"}, {}), ({"psd-length": "8"}, {"psds": {}})],
)
def test_a_lost_network_is_no_reason_to_take_another_label(run, tmp_path, config, entries):
    label = summary_label(run.posterior, {"config": CONFIG | config}, **entries)
    path = write_summary(tmp_path / "a.h5", {XO4A: label, XPHM: label})
    with pytest.raises(InputError, match=r"^[^\n]*cannot be reached[^\n]*$"):
        reweight_file(path, best_label=True)


@pytest.mark.parametrize("name, is_told", [("cosmo", True), ("nocosmo", True), ("renamed", False)])
def test_a_slim_copy_gives_the_fit_what_the_release_does(run, data, tmp_path, name, is_told):
    path, slim = write_release(run, tmp_path / f"{name}.h5"), tmp_path / "slim.h5"
    for status in ("done", "skipped"):
        (outcome,) = reweight_file(path, best_label=True, slim=True, output=slim, **data)
        assert outcome.status == status
    assert [each.label for each in read_analyses(slim)] == [XPHM]
    with h5py.File(slim) as file:
        assert "skymap" not in file[XPHM] and list(file[XPHM]["priors"]) == ["analytic"]
    with pytest.raises(InputError, match="--slim drops labels, so it needs a copy"):
        reweight_file(path, slim=True)
    reweight_file(path, best_label=True, **data)
    reweight_file(slim, overwrite=True, **data)
    whole, copy = (load_posteriors(each)[0] for each in (path, slim))
    assert copy.equals(whole) and ("prior" in copy) == is_told


@pytest.mark.pipe
def test_gwpopulation_pipe_reads_a_slim_copy(gw150914, tmp_path):
    collection = pytest.importorskip("gwpopulation_pipe.data_collection")
    strain, slim = dict.fromkeys(("H1", "L1"), gw150914 / "strain"), tmp_path / "slim.h5"
    options = dict(best_label=True, slim=True, max_samples=5, output=slim, strain=strain)
    reweight_file(gw150914 / "pesummary.h5", **options)
    mapping = {**collection.DEFAULT_PARAMETER_MAPPING, MEAN: MEAN}
    posterior, _ = collection.load_posterior_from_meta_file(str(slim), ["Mixed", XPHM], mapping)
    np.testing.assert_array_equal(posterior[MEAN], read_analyses(slim)[0].read([MEAN])[MEAN])


def test_the_dags_jobs_all_find_the_same_label(run, release, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = shlex.split("--best-label --slim --outdir out --condor dag --samples-per-job 2")
    assert main([release.name, *options, *builders.arguments_for(data)]) == 0
    dag = (tmp_path / "dag" / "memory.submit").read_text()
    writer, *jobs = (shlex.split(line)[2:] for line in re.findall(r'ARGS="(.*)"', dag))
    assert [reweight_job.main(job) for job in jobs] == [0, 0]
    monkeypatch.delattr(evaluate.Evaluator, "__call__")
    assert reweight_job.main(writer) == 0
    assert_columns(tmp_path / "out" / release.name, run.expected)
    assert [path.name for path in (tmp_path / "out").iterdir()] == [release.name]


def test_rift_is_told_from_other_samplers_of_the_same_model(run, data, tmp_path):
    bare, pipe = builders.draw(), {"config": CONFIG | {"sampler": "parallel_bilby"}}
    engine = LALINFERENCE | {"analysis": {"engine": "RIFT"}}
    labels = {
        "C01:SEOBNRv4PHM": summary_label(bare, LALINFERENCE),
        "C01:SEOBNRv4PHM:no settings": summary_label(bare, {}),
        "C00:SEOBNRv5PHM": summary_label(run.posterior, {"rift-pseudo-pipe": {"l-max": "4"}}),
        "by its engine": summary_label(run.posterior, engine),
        "by its columns": summary_label(run.posterior.assign(p=1.0, ps=1.0, neff=9.0)),
        "not: SEOBNRv4PHM in LALInference": summary_label(run.posterior, LALINFERENCE),
        "not: SEOBNRv4PHM in parallel_bilby": summary_label(bare, pipe),
        "not: drift": summary_label(bare),
    }
    path = write_summary(tmp_path / "a.h5", labels)
    for each in read_analyses(path):
        assert is_rift(each) != each.label.startswith("not"), each.label
    with pytest.raises(InputError, match="comes from RIFT"):
        reweight_file(path, labels="by its engine", allow_unproven=True, overwrite=True, **data)
