"""One event's time slides, against shifts made by hand with bilby's own responses."""

import numpy as np
import pandas as pd
import pytest

from bilby_memory_hier import InputError, add_memory, memory_polarizations, ringdown_polarizations
from bilby_memory_hier.event.compute import slides as sliding
from bilby_memory_hier.event.reweight import reweight_file
from bilby_memory_hier.files.results.slides import read_slides
from tests.event import builders
from tests.event.builders import DURATION, RATE


def slides_of(record, template="completed"):
    return read_slides(record, template, "the event")


def whitened_series(likelihood, spectra):
    """A row for each detector, scaled so that a plain dot product is the inner product."""
    rows = [
        np.where(each.frequency_mask, spectrum / each.amplitude_spectral_density_array, 0)
        for each, spectrum in zip(likelihood.interferometers, spectra, strict=True)
    ]
    return np.fft.irfft(rows) * np.sqrt(2 * RATE)


def by_hand(row, likelihood, seconds):
    """The scores at these delays and at zero, the squared SNR, and the ringdown's log weight."""
    generator, detectors = likelihood.waveform_generator, likelihood.interferometers
    data = whitened_series(likelihood, [each.frequency_domain_strain for each in detectors])
    waveform, ringdown, memory = (
        whitened_series(likelihood, [each.get_detector_response(wave, row) for each in detectors])
        for wave in (
            generator.frequency_domain_strain(row),
            ringdown_polarizations(row, generator),
            memory_polarizations(row, generator),
        )
    )
    residual = data - waveform - ringdown
    score, power = np.vdot(memory, residual), np.vdot(memory, memory)
    cleaned = residual - score / power * memory
    scores = [np.vdot(np.roll(memory, round(t * RATE), axis=1), cleaned) for t in seconds]
    return np.array(scores), score, power, np.vdot(ringdown, residual + ringdown / 2)


def test_the_slides_are_the_memory_shifted_in_time():
    likelihood = builders.likelihood(builders.interferometers(nodes=4, band=(20, 500)))
    weights = np.array([1, 5, 0, 2.0])
    samples = builders.draw(nodes=4).assign(weights=weights)
    # This one has the other sign of memory.
    samples.loc[3, ["psi", "phase"]] += np.pi / 2
    record = add_memory(samples, likelihood).attrs["record"]
    found = slides_of(record)
    rows = [by_hand(row, likelihood, found.step * found.lags) for row in samples.to_dict("records")]
    scores, zero_lag, power, log_excess = map(np.array, zip(*rows, strict=True))
    for template, shares in [("completed", weights * np.exp(log_excess)), ("paper", weights)]:
        expected = shares @ scores / shares.sum()
        slid = slides_of(record, template).scores
        np.testing.assert_allclose(slid, expected, rtol=1e-3, atol=1e-4 * expected.std())
    assert found.zero_lag == pytest.approx(
        np.average(zero_lag, weights=weights * np.exp(log_excess))
    )
    assert found.variance == pytest.approx(weights @ np.mean(scores**2, axis=1) / (weights @ power))
    assert found.loudest**2 == pytest.approx(max(weights @ scores**2) / (weights @ power))
    assert record["summary"]["background_variance"] == found.variance and found.samples == 3


@pytest.mark.parametrize("roll_off", [0.2, 1.0])
def test_the_lags_keep_clear_of_the_merger_and_the_tapers(roll_off):
    likelihood = builders.likelihood(builders.interferometers(roll_off))
    found = slides_of(add_memory(builders.draw(2), likelihood).attrs["record"])
    seconds = found.step * found.lags
    assert np.abs(seconds).min() == pytest.approx(0.1, abs=0.01)
    assert seconds[[0, -1]] == pytest.approx(np.array([-1, 1]) * (1.9 - roll_off), abs=0.02)


def test_a_segment_without_room_says_so_and_is_not_computed_twice(data, tmp_path):
    run = builders.Run.of(builders.likelihood(builders.interferometers(DURATION / 2)))
    path = run.save(tmp_path / "a.hdf5")
    for status in ("done", "skipped"):
        (outcome,) = reweight_file(path, roll_off=DURATION / 2, **data)
        assert outcome.status == status and "no room" in outcome.record["no_slides"]
        assert outcome.record["summary"]["background_variance"] is None


def test_each_template_has_its_own_slides(run):
    def doubled(signal):
        return {name: 2 * wave for name, wave in signal.memory.items()}

    record = add_memory(run.posterior, run.likelihood, template=doubled).attrs["record"]
    paper, ours = slides_of(record, "paper"), slides_of(record, "doubled")
    assert ours.zero_lag == pytest.approx(2 * paper.zero_lag)
    # The paper's slides are made with the ringdown taken out, which is far from these lags.
    np.testing.assert_allclose(ours.scores, 2 * paper.scores, atol=0.03 * ours.scores.std())


@pytest.mark.parametrize("spread", [0, 2])
def test_the_chosen_rows_stand_for_all_in_any_order(spread):
    rng, errors = np.random.default_rng(0), []
    for _ in range(20):
        samples = pd.DataFrame({"mass_1": rng.normal(size=20_000)})
        log_weights = spread * samples.mass_1.to_numpy()
        rows, weights = sliding.choose_rows(samples, log_weights)
        signs = np.sign(samples.mass_1.to_numpy() - spread)
        exact = np.average(signs, weights=np.exp(log_weights))
        errors.append(np.average(signs[rows], weights=weights) - exact)
    assert len(rows) == sliding.MOST_SAMPLES
    assert np.sqrt(np.mean(np.square(errors))) < 1.3 / np.sqrt(len(rows))
    backwards, _ = sliding.choose_rows(samples[::-1], log_weights[::-1])
    assert np.array_equal(len(samples) - 1 - backwards, rows)


def test_zero_lag_is_of_the_same_samples_as_the_slides(run, monkeypatch):
    monkeypatch.setattr(sliding, "MOST_SAMPLES", 1)
    frame = add_memory(run.posterior, run.likelihood)
    found = slides_of(frame.attrs["record"], "paper")
    scores = frame.memory_amplitude_mean / frame.memory_amplitude_std**2
    (row,) = np.flatnonzero(np.isclose(scores, found.zero_lag, rtol=1e-9, atol=0))
    alone = add_memory(run.posterior[row : row + 1], run.likelihood).attrs["record"]
    np.testing.assert_array_equal(found.scores, slides_of(alone, "paper").scores)


def test_damaged_slides_are_refused(run):
    record = add_memory(run.posterior[:1], run.likelihood).attrs["record"]
    stored = record["slides"]["completed"]
    for change in ({"scores": "AAAA"}, {"lags": None}, {"trials": 0}, {"variance": float("nan")}):
        with pytest.raises(
            InputError, match="the event: the time slides in its record are damaged"
        ):
            slides_of({"slides": {"completed": stored | change}})
