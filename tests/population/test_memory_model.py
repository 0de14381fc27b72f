import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.stats import norm

from bilby_memory_hier import GaussianMemory, InputError, load_posteriors
from bilby_memory_hier.core.amplitude import MEAN, STD
from bilby_memory_hier.population.pipe import join as memory_join
from tests.population import event_builders as build

pytestmark = pytest.mark.both_gwpopulations

POINT = {"mu_memory": 1.3, "sigma_memory": 0.8}


@pytest.fixture(params=["numpy", "jax"])
def xp(request):
    import gwpopulation

    gwpopulation.set_backend(request.param)
    yield gwpopulation.utils.xp
    gwpopulation.set_backend("numpy")


@pytest.fixture
def jax():
    import jax

    jax.config.update("jax_enable_x64", True)
    return jax


@pytest.fixture
def events(tmp_path):
    frames = [build.samples(seed) for seed in range(3)]
    frames[1].loc[4, [MEAN, STD]] = np.nan
    frames[2].loc[9] = frames[2].loc[8]
    for index, frame in enumerate(frames):
        other = frame.assign(**{MEAN: 5.0})
        build.write_summary(tmp_path / f"GW19040{index + 1}.h5", {"A": other, "B": frame})
    return frames


def collected(events, seed=0):
    """The pipe's dataset, shuffled and without memory, and the F that each row should get."""
    rows = [frame.sample(frac=1, random_state=seed) for frame in events]
    columns = {"mass_1": "mass_1_source", "mass_ratio": "mass_ratio", "redshift": "redshift"}
    dataset = {name: np.array([row[column] for row in rows]) for name, column in columns.items()}
    return dataset, np.array([build.plain_factor(row, *POINT.values()) for row in rows])


@pytest.fixture
def joins(monkeypatch):
    calls, join = [], memory_join.join
    monkeypatch.setattr(memory_join, "join", lambda *args: calls.append(1) or join(*args))
    return calls


def test_the_factor_is_the_integral_over_the_amplitude():
    frame = pd.DataFrame({MEAN: [2.0, -30.0, 1e12, np.nan], STD: [0.7, 20.0, 1e13, np.nan]})

    def integral(mu, sigma):
        def integrand(a):
            return norm.pdf(a, 1.3, 0.8) * np.exp((a * mu - a**2 / 2) / sigma**2)

        return quad(integrand, -10, 12)[0]

    expected = [*(integral(*row) for row in frame.to_numpy()[:3]), 0]
    np.testing.assert_allclose(GaussianMemory()(frame, **POINT), expected, rtol=1e-9)
    assert GaussianMemory()(frame, mu_memory=0, sigma_memory=0).tolist() == [1, 1, 1, 0]


def stock_value(posteriors, model, point):
    import gwpopulation
    from bilby.hyper.model import Model

    likelihood = gwpopulation.hyperpe.HyperparameterLikelihood(
        posteriors, Model([model], cache=False)
    )
    if gwpopulation.__version__.startswith("1.2"):
        likelihood.parameters.update(point)
        return likelihood.log_likelihood_ratio()
    return likelihood.log_likelihood_ratio(point)


def test_it_is_exact_under_the_stock_likelihood(xp, events, tmp_path):
    posteriors = load_posteriors(tmp_path, labels="B")
    sums = [np.mean(build.plain_factor(f, *POINT.values()) / f["prior"]) for f in posteriors]
    value = stock_value(posteriors, GaussianMemory(), POINT)
    assert value == pytest.approx(np.log(sums).sum(), abs=1e-10)


@pytest.mark.parametrize("template", ["completed", "paper"])
def test_weights_and_templates_reach_the_stock_likelihood_and_the_join(xp, tmp_path, template):
    frames = [build.with_completed(build.samples(seed), seed) for seed in range(3)]
    frames[0].loc[3, frames[0].filter(like="memory").columns] = np.nan
    weights = [1.0, np.where(frames[1][MEAN] > 1, 20.0, np.arange(200) % 2), 1.0]
    prefixes = ["completed_" * (template == "completed")] * 2 + [""]
    build.write_summary(tmp_path / "a.h5", {"A": frames[0]})
    build.write_bilby(tmp_path / "b.hdf5", frames[1].assign(weights=weights[1]))
    old = frames[2].drop(columns=frames[2].filter(regex="completed|log_w").columns)
    build.write_bilby(tmp_path / "c.hdf5", old)
    expected = sum(
        build.equation_23(frame, *POINT.values(), prefix, weight)
        for frame, prefix, weight in zip(frames, prefixes, weights, strict=True)
    )

    posteriors = load_posteriors(tmp_path, population=False)
    assert len({tuple(frame) for frame in posteriors}) == 1
    model = GaussianMemory(template=template)
    assert stock_value(posteriors, model, POINT) == pytest.approx(expected, abs=1e-10)
    assert stock_value(posteriors, model, dict.fromkeys(POINT, 0.0)) == pytest.approx(0, abs=1e-10)
    without_memory = [frame[["redshift"]] for frame in frames]
    model = GaussianMemory(str(tmp_path), template=template)
    assert stock_value(without_memory, model, POINT) == pytest.approx(expected, abs=1e-10)


def test_a_dataset_given_directly_is_weighted_and_checked():
    frame = build.samples(0).assign(weights=np.arange(200.0))
    expected = frame["weights"] * build.plain_factor(frame, *POINT.values())
    np.testing.assert_allclose(GaussianMemory()(frame, **POINT), expected)
    model, dataset = GaussianMemory(), {name: frame[name].to_numpy(copy=True) for name in frame}
    model(dataset, **POINT)
    dataset["weights"] *= 2
    np.testing.assert_allclose(model(dataset, **POINT), 2 * expected)
    for bad, message in (
        (frame.assign(log_weight=0.0), "different weights"),
        (frame.assign(completed_memory_amplitude_mean=1.0), "wrong without its log weight"),
        (frame.assign(memory_amplitude=frame[MEAN]), "its run included memory"),
    ):
        with pytest.raises(InputError, match=message):
            GaussianMemory()(bad, **POINT)
    with pytest.raises(InputError, match="no columns for the template step"):
        GaussianMemory(template="step")(frame, **POINT)


def test_it_keeps_to_the_array_api():
    strict = pytest.importorskip("array_api_strict")
    frame = build.samples(0)
    dataset = {name: strict.asarray(frame[name].to_numpy()) for name in (MEAN, STD)}
    factor = GaussianMemory()(dataset, **POINT)
    np.testing.assert_allclose(np.from_dlpack(factor), build.plain_factor(frame, *POINT.values()))


def test_the_join_is_exact_and_made_once_for_each_dataset(xp, events, tmp_path, joins):
    model = GaussianMemory(str(tmp_path / "*.h5"), labels=["missing", "B"])
    for seed in (1, 2):
        dataset, expected = collected(events, seed)
        dataset = {name: xp.asarray(values) for name, values in dataset.items()}
        for same in (dataset, dataset, {name: values + 0 for name, values in dataset.items()}):
            np.testing.assert_allclose(model(same, **POINT), expected, rtol=1e-12)
        assert len(joins) == seed


def test_the_join_works_on_traced_data_and_inside_jit(jax, events, tmp_path, joins):
    model = GaussianMemory(str(tmp_path / "*.h5"), labels="B")
    dataset, expected = collected(events)
    dataset = jax.tree.map(jax.numpy.asarray, dataset)
    traced = jax.jit(lambda data, point: model(data, **point))
    closed = jax.jit(lambda point: model(dataset, **point))
    for result in (traced(dataset, POINT), closed(POINT), model(dataset, **POINT)):
        np.testing.assert_allclose(result, expected, rtol=1e-12)
    slope = jax.jit(jax.grad(lambda point, data: model(data, **point).sum()))(POINT, dataset)
    sums = [sum(build.plain_factor(f, m, 0.8).sum() for f in events) for m in (1.3001, 1.2999)]
    assert slope["mu_memory"] == pytest.approx((sums[0] - sums[1]) / 2e-4, rel=1e-6)
    assert len(joins) == 1

    shuffled, expected = collected(events, seed=5)
    np.testing.assert_allclose(traced(shuffled, POINT), expected, rtol=1e-12)


def test_a_missing_row_or_conflicting_matches_are_errors(events, tmp_path):
    dataset, _ = collected(events)
    with pytest.raises(InputError, match="keep this model out of the selection function"):
        GaussianMemory()(dataset, **POINT)

    nudged = dataset | {"redshift": dataset["redshift"].copy()}
    nudged["redshift"][1, 7] = np.nextafter(nudged["redshift"][1, 7], 1)
    with pytest.raises(InputError, match=r"1 of the dataset's 600 rows .* \[1, 7\]"):
        GaussianMemory(str(tmp_path), "B")(nudged, **POINT)

    events[2].loc[9, MEAN] += 1
    build.write_summary(tmp_path / "GW190403.h5", {"B": events[2]})
    with pytest.raises(InputError, match=r"sample 8 of .*GW190403.h5 \[B\] and sample 9"):
        GaussianMemory(str(tmp_path), "B")(dataset, **POINT)


def test_columns_in_the_dataset_are_used_as_they_are(joins):
    frame = build.samples(0)
    factor = GaussianMemory("nowhere/*.h5")(frame, **POINT)
    np.testing.assert_allclose(factor, build.plain_factor(frame, *POINT.values()))
    assert not joins
