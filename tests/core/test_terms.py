import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from bilby_memory_hier import InputError, fit_memory
from bilby_memory_hier.core.amplitude import LOG_WEIGHT, MEAN, STD, amplitude_columns, memory_snr
from bilby_memory_hier.core.columns import template_columns
from bilby_memory_hier.core.quadrature.mixture import MixtureSet
from bilby_memory_hier.core.terms import event_terms, memory_terms
from bilby_memory_hier.population.event_samples import event_samples


def table(seed=0, size=400, snr=1.0, excess=0.0):
    rng = np.random.default_rng(seed)
    std = rng.uniform(0.5, 2, size)
    mean = std * rng.normal(snr, 0.7, size)
    return pd.DataFrame(amplitude_columns(mean / std**2, std**-2.0, excess * rng.normal(size=size)))


def log_likelihood(event, mean, width, **options):
    mixtures = MixtureSet(event_samples([event], **options))
    return mixtures.log_likelihoods(np.array([mean]), np.array([width])).item()


def equation_23(event, weights, mean, width):
    def total(m, s):
        density = norm.pdf(event[MEAN], m, np.hypot(event[STD], s))
        return (weights * np.exp(event[LOG_WEIGHT]) * density).sum()

    return np.log(total(mean, width) / total(0, 0))


@pytest.mark.parametrize("column", ["weights", "weight", "log_weight", "both"])
def test_weights_and_log_w_count_once_as_in_equation_23(column):
    event = table(excess=0.5)
    weights = 7 * np.random.default_rng(1).exponential(size=len(event))
    given = {"weights": weights, "weight": weights, "log_weight": np.log(weights) - 3}
    weighted = event.assign(**(given if column == "both" else {column: given[column]}))
    assert log_likelihood(weighted, 0, 0) == pytest.approx(0, abs=1e-12)
    expected = equation_23(event, weights, 1.5, 0.7)
    assert log_likelihood(weighted, 1.5, 0.7) == pytest.approx(expected, abs=1e-12)


def test_a_failed_row_is_as_good_as_left_out_even_beside_a_loud_event():
    event = table(snr=50)
    event.loc[:3, [MEAN, STD, LOG_WEIGHT]] = np.nan
    for mean in (-100, 1, 60):
        assert log_likelihood(event, mean, 0) == pytest.approx(log_likelihood(event[4:], mean, 0))
    terms = event_terms(event)
    assert memory_snr(terms.precision, terms.log_weight) == np.median(1 / event[STD][4:])


def test_whole_weights_are_repeats():
    events = [table(seed) for seed in range(4)]
    counts = [np.where(event[MEAN] > 1, 20, np.arange(len(event)) % 2) for event in events]
    weighted = [event.assign(weights=n) for event, n in zip(events, counts, strict=True)]
    repeated = [event.loc[event.index.repeat(n)] for event, n in zip(events, counts, strict=True)]
    assert fit_memory(weighted).summary["mu_memory"] == pytest.approx(
        fit_memory(repeated).summary["mu_memory"], rel=1e-5
    )
    terms = event_terms(weighted[0])
    snr = np.median(1 / repeated[0][STD])
    assert memory_snr(terms.precision, terms.log_weight) == pytest.approx(snr)


@pytest.mark.parametrize("form", ["%.3g", "%.6e", "%.2f", "%.8f", "single"])
def test_rounding_is_not_taken_for_a_weight_and_hides_no_real_one(form):
    def rounded(event):
        if form == "single":
            return event.astype(np.float32)
        return event.map(lambda value: float(form % value))

    assert not event_terms(rounded(table(snr=8))).log_excess.any()
    event = table(excess=0.3)
    assert event_terms(rounded(event)).log_excess == pytest.approx(
        event_terms(event).log_excess, abs=0.1
    )


def test_a_round_sigma_is_no_sign_of_rounding():
    mean = np.random.default_rng(0).normal(size=100)
    event = amplitude_columns(mean, np.ones(100), 0.01 * (mean > 0))
    assert np.ptp(event_terms(event).log_excess) == pytest.approx(0.01)


def test_templates():
    paper, completed = table(0), table(1, excess=0.3)
    both = paper.assign(**dict(zip(template_columns("completed"), completed.T.values, strict=True)))
    assert log_likelihood(both, 1, 1) == pytest.approx(equation_23(completed, 1, 1, 1))
    assert log_likelihood(both, 1, 1, template="paper") == log_likelihood(paper, 1, 1)
    with pytest.raises(InputError, match="wrong without its log weight"):
        event_terms(both.drop(columns=f"completed_{LOG_WEIGHT}"))
    with pytest.raises(InputError, match="no columns for the template step"):
        event_terms(both, "step")


def test_under_jit_with_failed_and_weightless_rows():
    import jax

    event = table(excess=0.5).assign(weights=np.arange(400.0))
    event.loc[5, MEAN] = np.nan

    def total(columns, mean):
        terms = memory_terms(columns)
        return jax.nn.logsumexp(terms.log_weight + terms.log_factor(mean, 0.0))

    columns = {name: jax.numpy.asarray(event[name]) for name in event}
    value, slope = jax.jit(jax.value_and_grad(total, argnums=1))(columns, 1.0)
    assert value - total(columns, 0.0) == pytest.approx(log_likelihood(event, 1, 0), abs=1e-4)
    step = log_likelihood(event, 1.001, 0) - log_likelihood(event, 0.999, 0)
    assert slope == pytest.approx(step / 0.002, abs=1e-3)


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda e: e.assign(weights=e[MEAN]), "not negative"),
        (lambda e: e.assign(log_weight=e[MEAN].where(e.index > 0)), "sample 0 has log_weight"),
        (lambda e: e.assign(weights=0), "no sample any weight"),
        (lambda e: e.assign(weights=1, log_weight=e[MEAN]), "give different weights"),
        (lambda e: e.assign(**{LOG_WEIGHT: np.nan}), "is empty"),
        (
            lambda e: e.where(e[MEAN] < e[MEAN].max()).assign(weights=np.exp(2 * e[MEAN])),
            "of the weight",
        ),
        (
            lambda e: e.assign(weights=e[STD] ** 3).sample(
                400, replace=True, weights="weights", random_state=0
            ),
            "seems to be spent",
        ),
    ],
)
def test_weights_that_cannot_be_used_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        event_terms(change(table()))
