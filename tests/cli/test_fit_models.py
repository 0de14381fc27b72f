"""--model and --prior-file, against posteriors on a grid that use no conversion of ours."""

import json

import gwpopulation
import numpy as np
import pandas as pd
import pytest
from gwpopulation.models.mass import SinglePeakSmoothedMassDistribution
from gwpopulation.models.redshift import PowerLawRedshift
from scipy import stats
from scipy.special import softmax

from bilby_memory_hier.cli import fit
from bilby_memory_hier.population.simulate import simulate_catalog, simulate_injections
from tests.population.event_builders import write_injections

# The memory is too faint to tell the population anything.
EVENTS, FOUND = simulate_catalog(8, 128, memory_snr=1e-4), simulate_injections(1500)
SAMPLES = pd.concat([*EVENTS, pd.DataFrame(FOUND)], ignore_index=True)
MASSES = dict(alpha=2.5, beta=1.0, mmin=3.5, mmax=100.0, lam=0.1, mpp=33.0, sigpp=4.0, delta_m=2.0)
GRID = {"mmin": 3, "mmax": 120, "normalization_shape": [100, 40]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for event in EVENTS:
        event.to_csv(folder / f"{event.attrs['name']}.csv", index=False)
    write_injections(folder / "found.hdf", FOUND)
    entry = {"module": "gwpopulation.models.mass", "class": "SinglePeakSmoothedMassDistribution"}
    (folder / "peak.json").write_text(json.dumps(entry | {"kwargs": GRID}))
    return folder


def run(folder, priors, *options):
    (folder / "a.prior").write_text("\n".join(f"{k} = {v}" for k, v in priors.items()))
    arguments = [*sorted(folder.glob("*.csv")), "--injections", folder / "found.hdf"]
    arguments += ["--outdir", folder / "fit", "--prior-file", folder / "a.prior"]
    arguments += ["--event-threshold", "0", "--selection-threshold", "0"]
    return fit.main([*map(str, arguments), *options])


def draws(folder):
    result = json.loads((folder / "fit" / "memory_result.json").read_text())
    return pd.DataFrame(result["posterior"]["content"])


def assert_posterior(samples, grid, density_at):
    """``density_at`` gives the population's density in the seven variables, at ``SAMPLES``."""
    logs = []
    for value in grid:
        weights = np.asarray(density_at(value) / SAMPLES["prior"])
        of_events = weights[: 8 * 128].reshape(8, -1).sum(axis=1)
        logs.append(np.log(of_events / weights[8 * 128 :].sum()).sum())
    mean = softmax(logs) @ grid
    width = np.sqrt(softmax(logs) @ (grid - mean) ** 2)
    assert samples.mean() == pytest.approx(mean, abs=0.25 * width)
    assert samples.std() == pytest.approx(width, rel=0.2)


def test_power_law_and_peak_with_a_constraint_under_nuts(folder, capsys):
    priors = MASSES | {"alpha": "Uniform(0, 6)", "lamb": 2.7, "break_fraction": "Uniform(0, 1)"}
    priors |= {"mu_chi": "Uniform(0.05, 0.9)", "sigma_chi": 0.04, "xi_spin": 0, "sigma_spin": 1}
    priors |= {"alpha_chi": "Constraint(1, 1e5)", "beta_chi": "Constraint(1, 1e5)"}
    priors |= {"mu_memory": "Uniform(-7, 7)"}
    models = f"{{mass: [{folder / 'peak.json'}], spin: [iid_spin], redshift: [powerlaw]}}"
    chains = "--chains", "2", "--warmup", "80", "--draws", "250"
    assert run(folder, priors, "--model", models, "--max-redshift", "2.5", *chains) == 0
    assert gwpopulation.hyperpe.xp is np
    assert "no model takes break_fraction" in capsys.readouterr().err
    assert not list((folder / "fit").glob("checkpoint*"))
    summary = json.loads((folder / "fit" / "summary.json").read_text())
    assert summary["bounds"] == {"mu_memory": [-7, 7], "sigma_memory": [0, 100]}

    data = {name: SAMPLES[name].to_numpy() for name in SAMPLES}
    masses, redshifts = SinglePeakSmoothedMassDistribution(**GRID), PowerLawRedshift(z_max=2.5)

    def density(alpha, mean):
        size = mean * (1 - mean) / 0.04 - 1
        spins = stats.beta(mean * size, (1 - mean) * size).pdf([data["a_1"], data["a_2"]])
        with np.errstate(all="ignore"):
            return (
                masses(data, **MASSES | {"alpha": alpha})
                * redshifts(data, lamb=2.7)
                * spins.prod(0)
            )

    samples = draws(folder)
    # The simulated masses and spins are independent, and so are these two.
    alpha, mean = samples["alpha"].mean(), samples["mu_chi"].mean()
    assert_posterior(samples["alpha"], np.linspace(0, 6, 60), lambda x: density(x, mean))
    # The constraint cuts into the posterior, at 0.2614.
    least = samples["mu_chi"].min()
    assert 1 < least * (least * (1 - least) / 0.04 - 1) < 1.05
    assert_posterior(samples["mu_chi"], np.linspace(0.263, 0.6, 200), lambda x: density(alpha, x))


def test_an_effective_spin_model_under_dynesty(folder):
    priors = MASSES | {"mu_chi_eff": "Uniform(-0.5, 0.5)", "sigma_chi_eff": 0.15}
    models = "two_component_primary_mass_ratio", "gaussian_chi_eff"
    options = "--model", *models, "--sampler", "dynesty", "--live-points", "80"
    run(folder, priors, *options)
    q, (first, second) = (
        SAMPLES["mass_ratio"],
        (SAMPLES[f"a_{i}"] * SAMPLES[f"cos_tilt_{i}"] for i in "12"),
    )
    chi_eff = (first + q * second) / (1 + q)
    # An isotropic spin of flat magnitude has the density -log|s| / 2 along the axis.
    other = np.linspace(-1, 1, 2001)[:-1, None] + 5e-4
    own = np.abs((1 + q.to_numpy()) * chi_eff.to_numpy() - q.to_numpy() * other)
    isotropic = (1 + q) * (np.log(np.minimum(own, 1)) * np.log(abs(other))).sum(axis=0) * 1e-3 / 4
    masses = {name: value for name, value in MASSES.items() if name != "delta_m"}
    data = {name: SAMPLES[name].to_numpy() for name in SAMPLES}
    rest = gwpopulation.models.mass.two_component_primary_mass_ratio(data, **masses)
    # With no model of the redshift, sources are uniform in comoving volume.
    rest *= PowerLawRedshift()(data, lamb=0) / isotropic
    assert_posterior(
        draws(folder)["mu_chi_eff"],
        np.linspace(-0.5, 0.5, 100),
        lambda mean: rest * stats.norm.pdf(chi_eff, mean, 0.15),
    )


@pytest.mark.parametrize(
    "options, message",
    [
        (["--mu-bounds", "-3", "3"], "and --mu-bounds both set mu_memory"),
        (["--npool", "2"], "--npool is for --sampler dynesty"),
        (["--sampler", "dynesty", "--draws", "9"], "--draws is for --sampler numpyro"),
    ],
)
def test_options_that_would_go_unused(folder, capsys, options, message):
    priors = {"lamb": "Uniform(0, 1)", "mu_memory": "Uniform(-7, 7)"}
    assert run(folder, priors, "--model", "powerlaw", *options) not in (0, fit.FAILED_FIT)
    assert message in capsys.readouterr().err
