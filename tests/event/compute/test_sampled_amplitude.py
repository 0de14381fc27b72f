"""Runs that had memory in their source model."""

import bilby
import numpy as np
import pandas as pd
import pytest
import scipy.integrate
from bilby.core import prior as priors

from bilby_memory_hier import InputError, add_memory, binary_black_hole_with_memory
from bilby_memory_hier.core.amplitude import LOG_WEIGHT, MEAN, STD, plain_log_weight
from bilby_memory_hier.event.compute.sampled_amplitude import log_amplitude_integral
from bilby_memory_hier.event.reweight import reweight_file
from bilby_memory_hier.files.results.read import read_analyses
from tests.event import builders
from tests.event.builders import TRUTH, Run

A = "memory_amplitude"


def with_memory(detectors=None, **arguments):
    source = binary_black_hole_with_memory
    return builders.likelihood(detectors, builders.generator(source=source, **arguments))


@pytest.mark.parametrize(
    "prior",
    [
        priors.Uniform(-10, 10),
        priors.Gaussian(1, 2),
        priors.TruncatedGaussian(1, 5, 0, 20),
        priors.LogUniform(1e-3, 100),
        priors.SymmetricLogUniform(0.1, 30),
        priors.PowerLaw(-0.5, 0, 8),
    ],
    ids=lambda prior: type(prior).__name__,
)
def test_the_integral_is_right_whichever_is_narrower(prior):
    for mean, std in [(3, 0.2), (-20, 40), (14, 1), (0.5, 1e4), (-12, 3)]:
        score, precision = mean / std**2, std**-2.0
        (found,) = log_amplitude_integral(prior, np.array([score]), np.array([precision]))

        def integrand(a, score=score, precision=precision, found=found):
            return prior.prob(a) * np.exp(a * score - a * a * precision / 2 - found)

        low, high = max(prior.minimum, -40), min(prior.maximum, 100)
        low = -high if isinstance(prior, priors.SymmetricLogUniform) else low
        points = [x for x in (mean, -0.1, 0.01, 0.1, 1) if low < x < high]
        total = scipy.integrate.quad(integrand, low, high, points=points, limit=200)[0]
        assert total == pytest.approx(1, abs=1e-4)


def test_reweighting_gives_back_direct_samplings_posterior():
    """With the (2, 2) modes alone, two orientations fit alike and have opposite memory."""
    arguments = dict(waveform_approximant="IMRPhenomXHM", mode_array=[[2, 2], [2, -2]])
    truth = TRUTH | dict(tilt_1=0.0, tilt_2=0.0, luminosity_distance=45.0, **{A: 2.0})
    detectors = builders.interferometers()
    detectors.set_strain_data_from_zero_noise(builders.RATE, builders.DURATION, builders.START)
    likelihood = with_memory(detectors, **arguments)
    detectors.inject_signal(dict(truth), waveform_generator=likelihood.waveform_generator)
    points = [
        truth | {"luminosity_distance": 45 * gain} | {k: truth[k] + turn for k in ("psi", "phase")}
        for gain in np.linspace(0.985, 1.015, 9)
        for turn in (0, np.pi / 2)
    ]
    grid = np.linspace(-8, 8, 1601)
    values = [[likelihood.log_likelihood_ratio(p | {A: a}) for a in (-1, 0, 1)] for p in points]
    logs = np.array([np.polyval(np.polyfit([-1, 0, 1], row, 2), grid) for row in values])
    flat, prior = np.exp(logs - logs.max()), priors.Gaussian(1, 1.5)
    joint, count = flat * prior.prob(grid), 250
    cells = np.searchsorted(np.cumsum(joint) / joint.sum(), (np.arange(count) + 0.5) / count)
    samples = pd.DataFrame([points[i // len(grid)] | {A: grid[i % len(grid)]} for i in cells])

    found = add_memory(samples, likelihood, priors={A: prior})
    mean, std, log_w = (found[name].to_numpy()[:, None] for name in (MEAN, STD, LOG_WEIGHT))
    ours = (np.exp(log_w - log_w.max() - (grid - mean) ** 2 / (2 * std**2)) / std).sum(axis=0)

    def below(density):
        return np.cumsum(density) / density.sum()

    sampled = np.searchsorted(np.sort(samples[A]), grid) / count
    assert abs(below(ours * prior.prob(grid)) - sampled).max() < 0.03
    assert abs(below(ours) - below(flat.sum(axis=0))).max() < 0.03
    # The prior favoured one sign, and a flat one does not.
    assert (samples[A] > 0).mean() > 0.8
    assert found.attrs["record"]["summary"]["probability_positive"] == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("suffix", ["json", "hdf5"])
@pytest.mark.parametrize("ringdown", [False, True])
def test_a_file_is_proven_with_its_memory_and_each_template_is_divided(
    run, data, tmp_path, suffix, ringdown
):
    arguments = {"axisymmetric_ringdown": True} if ringdown else {}
    sampled = Run.of(with_memory(**arguments), builders.draw().assign(**{A: [-9, 2, 30, 14]}))
    result = sampled.result()
    result.priors[A] = prior = priors.Uniform(-10, 40)
    result.save_to_file(str(path := tmp_path / f"a.{suffix}"))
    (outcome,) = reweight_file(path, **data)
    assert max(outcome.record["proof"]["largest_errors"].values()) < 1e-6
    assert outcome.record["ringdown"] == ("in the model" if ringdown else "added")

    without = add_memory(builders.draw(), run.likelihood)[builders.WRITTEN].to_numpy()
    paper, completed = np.hsplit(without, 2)
    if ringdown:
        paper = completed = np.column_stack([completed[:, :2], plain_log_weight(*completed.T[:2])])
    grid = np.linspace(-10, 40, 5001)[:, None]
    factor = np.exp((grid * paper[:, 0] - grid**2 / 2) / paper[:, 1] ** 2)
    evidence = scipy.integrate.simpson(prior.prob(grid) * factor, x=grid[:, 0], axis=0)
    expected = np.hstack([paper, completed]) - np.outer(np.log(evidence), [0, 0, 1] * 2)
    found = read_analyses(path)[0].read(builders.WRITTEN)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("where", ["column", "prior", "argument"])
def test_a_fixed_amplitude_is_a_delta_function(run, where):
    likelihood = with_memory(**({A: 3.0} if where == "argument" else {}))
    posterior = builders.with_snrs(builders.draw().assign(**{A: 3.0}), likelihood)
    posterior = posterior if where == "column" else posterior.drop(columns=A)
    found = add_memory(posterior, likelihood, priors={A: 3.0} if where == "prior" else None)
    builders.assert_columns(found, run.expected)
    mean, std = run.expected[MEAN], run.expected[STD]
    expected = plain_log_weight(mean, std) - (3 * mean - 4.5) / std**2
    np.testing.assert_allclose(found[LOG_WEIGHT], expected, atol=1e-6)
    assert found.attrs["proven"]


@pytest.mark.parametrize(
    "text, message",
    [
        (None, "does not record its prior on memory_amplitude"),
        ("Uniform(np.float64(0), 1)", r"Uniform\(minimum=0, maximum=1\) rules out"),
        ("mine.Uniform(minimum=-10, maximum=10)", "never run"),
        ("Uniform(minimum=open('ran', 'w').write('x'), maximum=10)", "never run"),
        ("FromFile(file_name='prior.txt')", "never run"),
    ],
)
def test_a_prior_that_cannot_be_divided_out_is_an_error(data, tmp_path, monkeypatch, text, message):
    monkeypatch.chdir(tmp_path)
    source = {"frequency-domain-source-model": "bilby_memory_hier.binary_black_hole_with_memory"}
    label = builders.summary_label(
        Run.of(with_memory(), builders.draw(2).assign(**{A: [-2, 3]})).posterior,
        {"config": builders.CONFIG | source},
        priors={"analytic": {A: [text]} if text else {}},
    )
    path = builders.write_summary(tmp_path / "a.h5", {"run": label})
    with pytest.raises(InputError, match=message):
        reweight_file(path, strain=data["strain"])
    assert list(tmp_path.iterdir()) == [path]


def test_an_amplitude_that_the_source_model_never_saw_changes_nothing(run):
    plain = add_memory(run.posterior, run.likelihood)[builders.WRITTEN]
    assert add_memory(run.posterior.assign(**{A: 1.0}), run.likelihood)[builders.WRITTEN].equals(
        plain
    )
    with pytest.raises(InputError, match="priors= is for a run that sampled"):
        add_memory(run.posterior, run.likelihood, priors={A: bilby.core.prior.Uniform(0, 1)})


def test_memory_that_was_marginalised_over_the_phase_is_refused(data, tmp_path):
    sampled = Run(with_memory(), builders.draw().assign(**{A: 1.0}))
    with pytest.raises(InputError, match="with memory and marginalised over the phase"):
        add_memory(sampled.result(phase_marginalization=True), sampled.likelihood)
    path = sampled.save(tmp_path / "a.hdf5", phase_marginalization=True)
    with pytest.raises(InputError, match="with memory and marginalised over the phase"):
        reweight_file(path, allow_unproven=True, **data)


def test_memory_that_a_later_reweighting_added_or_removed(run, data, tmp_path):
    resampled = {"reweighted_using_rejection_sampling": True}
    likelihood = with_memory()
    posterior = builders.with_snrs(builders.draw().assign(**{A: 1.0}), likelihood)
    rows = posterior.to_dict("records")
    posterior["log_likelihood"] = [likelihood.log_likelihood_ratio(row) for row in rows]
    for recorded in (run.likelihood, likelihood):
        path = Run(recorded, posterior, resampled).save(tmp_path / "a.hdf5")
        with pytest.raises(InputError, match="whether the new likelihood had memory"):
            reweight_file(path, **data)

    source = {"frequency-domain-source-model": "bilby_memory_hier.binary_black_hole_with_memory"}
    by_pipe = Run(run.likelihood, posterior, resampled | {"reweighting_configuration": source})
    reweight_file(path := by_pipe.save(tmp_path / "b.hdf5"), **data)
    mean, std = run.expected[MEAN], run.expected[STD]
    expected = plain_log_weight(mean, std) - (mean - 0.5) / std**2
    found = read_analyses(path)[0].read([LOG_WEIGHT])[LOG_WEIGHT]
    np.testing.assert_allclose(found, expected, atol=1e-6)
