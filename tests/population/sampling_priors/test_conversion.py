"""Priors in other variables, against draws from the prior itself."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad

from bilby_memory_hier import InputError, load_posteriors
from bilby_memory_hier.core.amplitude import MEAN, STD
from bilby_memory_hier.population.model_inputs import events_in, in_model_variables, model_variables
from bilby_memory_hier.population.sampling_priors import spins
from bilby_memory_hier.population.sampling_priors.conversion import COMPONENT_SPINS, Binaries
from tests.population import event_builders as build

BASE = ["mass_1", "mass_ratio", "redshift"]
ALIGNED = "bilby.gw.prior.AlignedSpin(a_prior=Uniform(minimum=0, maximum=0.8), name='chi')"


def isotropic(size, ratio, largest=(0.99, 0.99)):
    rng = np.random.default_rng(0)
    values = {"mass_1": rng.uniform(10, 20, size), "redshift": rng.uniform(0.1, 1.1, size)}
    values["mass_ratio"] = rng.uniform(0.2, 1, size) if ratio is None else np.full(size, ratio)
    for i, most in zip("12", largest, strict=True):
        values[f"a_{i}"], values[f"cos_tilt_{i}"] = rng.uniform([0, -1], [most, 1], (size, 2)).T
    prior = 1 / (10 * 0.8 * 4 * np.prod(largest))
    return Binaries.from_table(values | {"prior": np.full(size, prior)}, "draws", largest=largest)


@pytest.mark.parametrize("ratio, largest", [(1, (0.99, 0.99)), (0.3, (1, 1)), (0.7, (0.9, 0.3))])
@pytest.mark.parametrize("names", [["chi_eff"], ["chi_p"], ["chi_eff", "chi_p"]])
def test_effective_spin_priors_match_a_histogram_of_draws(names, ratio, largest):
    draws = isotropic(300_000, ratio, largest)
    ranges = [(-1, 1) if name == "chi_eff" else (0, 1) for name in names]
    bins, fine = (20, 50) if len(names) == 1 else (8, 14)
    counts = np.histogramdd([draws.column(name) for name in names], bins, ranges)[0]
    steps = (np.arange(bins * fine) + 0.5) / (bins * fine)
    grid = np.meshgrid(*(low + (high - low) * steps for low, high in ranges), indexing="ij")
    values = {name: axis.ravel() for name, axis in zip(names, grid, strict=True)}
    values["mass_ratio"] = np.full(grid[0].size, float(ratio))
    density = spins.isotropic_density(names, values, largest).reshape([bins, fine] * len(names))
    cell = np.prod(np.diff(ranges) / bins)
    expected = 300_000 * cell * density.mean(axis=(1, 3)[: len(names)])
    assert (np.abs(counts - expected) < 4.5 * np.sqrt(expected + 1) + 0.01 * expected).all()


@pytest.mark.parametrize("chi_eff", [0, 1e-7, 0.33, -0.66, 0.9, 0.9899])
def test_the_closed_form_is_the_convolution(chi_eff):
    def integrand(first):
        second = 1.5 * chi_eff - first
        return spins.aligned_density(first, 0.99) * spins.aligned_density(second, 0.495) * 1.5

    ends = max(-0.99, 1.5 * chi_eff - 0.495), min(0.99, 1.5 * chi_eff + 0.495)
    cuts = np.unique(np.clip([*ends, 0, 1.5 * chi_eff], *ends))
    expected = sum(
        quad(integrand, *pair, epsabs=0)[0] for pair in zip(cuts, cuts[1:], strict=False)
    )
    found = spins.chi_eff_density(np.array([chi_eff]), np.array([0.5]), (0.99, 0.99))
    assert found == pytest.approx(expected, rel=1e-3, abs=0)


@pytest.mark.parametrize(
    "box",
    [
        {"mass_1": (12, 18), "mass_2": (5, 11), "redshift": (0.2, 1), "chi_1": (-0.5, 0.7)},
        {"chirp_mass": (8.8, 11), "mass_ratio": (0.5, 1), "redshift": (0.2, 1), "a_1": (0, 0.5)},
        {"total_mass": (20, 28), "mass_ratio": (0.5, 1), "redshift": (0.2, 1), "chi_eff": (0, 0.4)},
        {
            "mass_1_detector": (18, 27),
            "mass_2_detector": (7, 17),
            "luminosity_distance": (2500, 4500),
        },
    ],
)
def test_any_variables_integrate_a_flat_population_to_one(box):
    found = isotropic(200_000, None).in_variables(list(box))
    inside = np.all([(found[n] > low) & (found[n] < high) for n, (low, high) in box.items()], 0)
    terms = inside / np.prod(np.diff(list(box.values()))) / found["prior"]
    assert terms.mean() == pytest.approx(1, abs=4 * terms.std() / 200_000**0.5)


def aligned_run(path, priors):
    frame = build.samples(0)
    signs = {f"cos_tilt_{i}": np.sign(frame[f"cos_tilt_{i}"]) for i in "12"}
    frame = frame.assign(**signs, a_1=0.8 * frame["a_1"], a_2=0.8 * frame["a_2"])
    others = {n: text for n, text in build.LVK_PRIORS.items() if not n.startswith(("a_", "tilt"))}
    return build.write_bilby(path, frame, others | dict.fromkeys(["chi_1", "chi_2"], priors))


@pytest.mark.parametrize("options", [{}, {"spin_prior": "component"}])
@pytest.mark.parametrize("priors", [ALIGNED, "None"])
def test_an_aligned_run_is_never_taken_as_precessing(tmp_path, options, priors):
    with pytest.raises(InputError, match="has aligned spins, so it says nothing of a_1"):
        load_posteriors(aligned_run(tmp_path / "a.hdf5", priors), population=True, **options)


def test_events_keep_what_a_model_needs_with_its_prior(tmp_path):
    precessing = build.write_bilby(tmp_path / "a.hdf5", build.samples(0).assign(theta_jn=1.0))
    for path, most in ((precessing, 0.99), (aligned_run(tmp_path / "b.hdf5", ALIGNED), 0.8)):
        [plain] = load_posteriors(path, parameters=BASE)
        [frame] = load_posteriors(path, parameters=[*BASE, "chi_eff"], columns="mass_2")
        assert list(frame) == [*BASE, "chi_eff", "prior", "mass_2", MEAN, STD]
        expected = spins.chi_eff_density(*frame[["chi_eff", "mass_ratio"]].T.values, (most, most))
        np.testing.assert_allclose(frame["prior"] / plain["prior"], expected)
    [default] = load_posteriors(precessing, columns="theta_jn")
    injections = isotropic(100, None).values | {"total_generated": 1000}
    [late], found = in_model_variables([default], injections, [*BASE, "chi_eff"])
    [early] = load_posteriors(precessing, parameters=[*BASE, "chi_eff"], columns="theta_jn")
    pd.testing.assert_frame_equal(late, early)
    assert list(found) == [*BASE, "chi_eff", "prior", "total_generated"]
    with pytest.raises(InputError, match="No sampling prior is known for theta_jn"):
        load_posteriors(precessing, parameters=[*BASE, "theta_jn"])


def test_a_column_that_was_only_kept_is_not_taken_for_one_of_the_priors(tmp_path):
    path, effective = build.write_bilby(tmp_path / "a.hdf5", build.samples(0)), [*BASE, "chi_eff"]
    with pytest.raises(InputError, match="read chi_eff, which columns= kept"):
        events_in(load_posteriors(path, columns="chi_eff"), effective)
    kept = load_posteriors(path, parameters=effective, columns=["mass_2", *COMPONENT_SPINS])
    assert events_in(kept, [*effective, "mass_2"])[0] is kept[0]
    wanted = ["chirp_mass", "mass_ratio", "redshift", "chi_eff"]
    [expected] = load_posteriors(path, parameters=wanted)
    np.testing.assert_allclose(events_in(kept, wanted)[0]["prior"], expected["prior"])


def test_a_tables_prior_that_may_be_in_the_secondarys_mass_is_refused(tmp_path):
    path, names = tmp_path / "a.hdf5", ["mass_1", "mass_2", "redshift"]
    [frame] = load_posteriors(build.write_bilby(path, build.samples(0)), parameters=names)
    with pytest.raises(InputError, match="has a column prior and no mass_ratio"):
        load_posteriors(build.write_table(tmp_path / "a.csv", frame), parameters=names)


def test_the_models_say_which_variables_they_read():
    from gwpopulation.models import mass, redshift, spin

    models = [mass.SinglePeakSmoothedMassDistribution(), redshift.PowerLawRedshift()]
    point = dict(alpha=2, beta=1, mmin=4, mmax=90, lam=0.1, mpp=33, sigpp=4, delta_m=2, lamb=2)
    assert model_variables(models, point) == BASE
    point |= {"mu_chi_eff": 0.1, "sigma_chi_eff": 0.1}
    assert model_variables([*models, spin.gaussian_chi_eff], point) == [*BASE, "chi_eff"]
