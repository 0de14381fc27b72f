"""A record speaks only for its own rows, whichever tool has been at them."""

import copy

import bilby
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.special import i0e, logsumexp

from bilby_memory_hier import InputError, add_memory, fit_memory, load_posteriors
from bilby_memory_hier.core.amplitude import MEAN
from bilby_memory_hier.event.in_memory import InMemory
from bilby_memory_hier.event.reweight import reweight_file
from bilby_memory_hier.files.results.read import read_analyses
from bilby_memory_hier.files.results.resampled import snrs_are_stale
from bilby_memory_hier.population.pipe.events import PipeEvent, export_event
from tests.event import builders
from tests.event.builders import Run, assert_columns, summary_label, write_summary

STALE = "does not describe these rows"


def saved(result, path):
    result.save_to_file(str(path), overwrite=True)
    return path


def is_proven(path):
    return load_posteriors(path, population=False)[0].attrs["proven"]


def wrong_psd():
    detectors = builders.interferometers()
    detectors[0].power_spectral_density.psd_array = (
        2 * detectors[0].power_spectral_density.psd_array
    )
    return builders.likelihood(detectors)


@pytest.fixture(scope="module")
def proven(run):
    rows = run.posterior.to_dict("records")
    values = [run.likelihood.log_likelihood_ratio(row) for row in rows]
    result = run.result(run.posterior.assign(log_likelihood=values, log_prior=0.0))
    result.log_evidence, result.log_likelihood_evaluations = 0.0, np.array(values)
    return add_memory(result, run.likelihood)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("is_forced", [True, False])
def test_a_merge_is_noticed(run, data, tmp_path, is_forced, order):
    second = Run.of(run.likelihood, builders.draw(3, seed=5))
    other = second.result()
    other = add_memory(other, wrong_psd(), allow_unproven=True) if is_forced else other
    parts = [add_memory(run.result(), run.likelihood), other][::order]
    path = saved(bilby.core.result.ResultList(parts).combine(), tmp_path / "merged.hdf5")
    has_record = is_forced or order == 1
    with pytest.raises(InputError, match=STALE if has_record else "NaN"):
        is_proven(path)
    with pytest.raises(InputError, match=STALE if has_record else "not those of this likelihood"):
        reweight_file(path, **data)
    reweight_file(path, overwrite=True, **data)
    assert_columns(path, pd.concat([run.expected, second.expected][::order]))
    assert is_proven(path)


@pytest.mark.parametrize("column", ["theta_jn", "geocent_time", MEAN, f"completed_{MEAN}"])
def test_an_edit_is_noticed_in_a_file_and_in_a_frame(proven, run, tmp_path, column):
    with h5py.File(path := saved(proven, tmp_path / "a.hdf5"), "r+") as file:
        file[f"posterior/{column}"][2] += 0.01
    for use in (is_proven, reweight_file):
        with pytest.raises(InputError, match=STALE):
            use(path)
    frame = add_memory(run.posterior, run.likelihood)
    frame.loc[2, column] += 0.01
    with pytest.raises(InputError, match=STALE):
        fit_memory([frame[1:]])


@pytest.mark.parametrize("suffix", ["json", "hdf5"])
def test_the_same_rows_stay_proven_through_other_tools(proven, tmp_path, suffix):
    from pesummary.io import read

    result = bilby.read_in_result(saved(proven, tmp_path / f"a.{suffix}"))
    result.posterior = bilby.gw.conversion.generate_all_bbh_parameters(result.posterior)
    result.posterior = result.posterior.iloc[[3, 0, 0]].reset_index(drop=True)
    path = saved(result, tmp_path / f"b.{suffix}")
    (outcome,) = reweight_file(path)
    assert (outcome.status, outcome.record["summary"]["samples"]) == ("skipped", 3)
    export_event(PipeEvent("GW", "", read_analyses(path)[0]), tmp_path / "exported.h5")
    opened = read(str(path), disable_prior=True)
    opened.write(file_format="pesummary", outdir=str(tmp_path), filename="summary.h5", hdf5=True)
    assert all(is_proven(tmp_path / name) for name in (path, "exported.h5", "summary.h5"))


def test_without_a_tied_column_the_proof_is_made_again(proven, data, tmp_path):
    result = copy.copy(proven)
    result.posterior = proven.posterior.drop(columns="log_likelihood")
    assert is_proven(path := saved(result, tmp_path / "a.hdf5")) is None
    assert reweight_file(path, **data)[0].status == "done" and is_proven(path)


class Ratio(bilby.Likelihood):
    """bilby's reweight compares log_likelihood with the stored ratio."""

    def __init__(self, likelihood):
        super().__init__()
        self.log_likelihood = likelihood.log_likelihood_ratio


def bilby_reweight(result, monkeypatch, **keywords):
    # Most rows are kept whatever their weights, so that enough are left to check.
    monkeypatch.setattr(bilby.core.result, "rejection_sample", lambda rows, weights: rows[1:])
    return bilby.core.result.reweight(copy.deepcopy(result), **keywords)


@pytest.mark.parametrize("had_columns", [True, False])
def test_bilbys_reweight_to_another_model(proven, data, tmp_path, monkeypatch, had_columns):
    other = builders.likelihood(waveforms=builders.generator(PhenomXPrecVersion=102))
    moved = bilby_reweight(proven, monkeypatch, new_likelihood=Ratio(other))
    if not had_columns:
        moved.posterior = moved.posterior.drop(columns=builders.WRITTEN)
        del moved.meta_data["bilby_memory_hier"]
    path = saved(moved, tmp_path / "a.hdf5")
    with pytest.raises(InputError, match=STALE if had_columns else "no columns"):
        is_proven(path)
    with pytest.raises(InputError, match="bilby's reweight may have moved"):
        reweight_file(path, overwrite=True, **data)
    expected = builders.brute_force(builders.draw()[1:], other)
    assert_columns(add_memory(moved, other).posterior, expected)
    reweight_file(path, overwrite=True, waveform_arguments={"PhenomXPrecVersion": 102}, **data)
    assert_columns(path, expected)
    assert is_proven(path)


def test_bilbys_reweight_to_another_prior_is_a_subset(proven, tmp_path, monkeypatch):
    prior = bilby.core.prior.PriorDict({"a_1": bilby.core.prior.PowerLaw(1, 0, 1)})
    prior.ln_prob = lambda row: np.log(row["a_1"].real)
    moved = bilby_reweight(proven, monkeypatch, new_prior=prior)
    assert is_proven(saved(moved, tmp_path / "a.hdf5"))


@pytest.mark.parametrize("phase", [False, True])
@pytest.mark.parametrize("distance", [False, True])
def test_marginalised_log_likelihoods_follow_from_their_own_snrs_alone(phase, distance):
    rng = np.random.default_rng(0)
    optimal, here = rng.normal(9, 1, 200), rng.uniform(600, 2500, 200)
    matched = rng.normal(9, 0.3, 200) * np.exp(1j * rng.normal(0, 0.1, 200))
    distances = np.linspace(100, 9000, 3000)[:, None] if distance else here[None]
    overlap, power = optimal * matched * here / distances, (optimal * here / distances) ** 2
    match = np.log(i0e(abs(overlap))) + abs(overlap) if phase else overlap.real
    prior = distances**2 / (1 + distances / 4000) ** 3 if distance else 1
    values = logsumexp(match - power / 2, b=prior, axis=0)
    frame = pd.DataFrame(dict(H1_optimal_snr=optimal, H1_matched_filter_snr=matched))
    result = bilby.core.result.Result(meta_data={"reweighted_using_rejection_sampling": True})
    for change, expected in ((0, False), (rng.normal(0, 0.2, 200), True), (0.1 * values, True)):
        posterior = frame.assign(luminosity_distance=here, log_likelihood=values + change)
        assert snrs_are_stale(InMemory(result, posterior)) is expected


def test_a_proven_label_comes_before_an_unproven_or_a_stale_one(run, data, tmp_path):
    labels = ["C00:NRSur7dq4", "C00:IMRPhenomXO4a", "C00:IMRPhenomXPHM"]
    posteriors = [builders.draw(), run.posterior, run.posterior]
    content = {name: summary_label(frame) for name, frame in zip(labels, posteriors, strict=True)}
    path = write_summary(tmp_path / "a.h5", content)
    reweight_file(path, allow_unproven=True, strain=data["strain"])

    def chosen(**keywords):
        return load_posteriors(path, population=False, **keywords)[0].attrs["label"]

    assert (chosen(), chosen(labels="NRSur7dq4")) == (labels[1], labels[0])
    with h5py.File(path, "r+") as file:
        file[f"{labels[1]}/posterior_samples"]["psi"] = np.zeros(4)
    assert chosen() == labels[2]


def test_data_that_lack_the_signal_never_give_a_measurement(run):
    off_source = builders.likelihood(builders.interferometers(start=builders.START + 5))
    moved = run.posterior.assign(geocent_time=run.posterior.geocent_time + 5)
    with pytest.raises(InputError, match="No option overrides.*H1 and L1 data lack the signal"):
        add_memory(moved, off_source, allow_unproven=True)
    unproven = add_memory(moved[list(builders.draw())], off_source)
    with pytest.raises(InputError, match="data lack the signal"):
        fit_memory([unproven])


def test_new_snrs_do_not_prove_that_the_data_hold_the_signal(run):
    samples = builders.draw()
    moved = builders.with_snrs(samples.assign(geocent_time=builders.START + 1.3), run.likelihood)
    with pytest.raises(InputError, match="H1 and L1 data lack the signal"):
        fit_memory([add_memory(moved, run.likelihood)])


def test_samples_without_weight_do_not_hide_the_signal(run):
    """Most of a run's nested samples may fit worse than no signal at all."""
    samples = builders.draw(5)
    samples.loc[:2, "geocent_time"] -= 0.05
    for weights, missing in [([1e-20] * 3 + [1] * 2, None), ([1] * 5, ["H1", "L1"])]:
        record = add_memory(samples.assign(weights=weights), run.likelihood).attrs["record"]
        assert record["proof"].get("signal_missing") == missing
