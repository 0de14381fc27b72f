"""The stock gwpopulation_pipe, end to end, on the example configurations."""

import importlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.integrate import cumulative_trapezoid

from bilby_memory_hier import GaussianMemory, MemoryBounds, load_posteriors
from bilby_memory_hier.cli.configure import main as configure
from bilby_memory_hier.core.amplitude import MEAN, STD
from bilby_memory_hier.files.pipe_config import PipeConfig
from bilby_memory_hier.population.fitted.load import load_population_result
from bilby_memory_hier.population.fitted.reuse import reuse_population
from bilby_memory_hier.population.simulate import simulate_injections
from tests.manual import ROOT
from tests.population import event_builders as build

pytest.importorskip("gwpopulation_pipe")
pytestmark = pytest.mark.pipe

NAMES = ["GW190412_053044", "GW190521_074359", "GW190630_185205"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "example_configs", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def injections(folder):
    found = simulate_injections(1500)
    build.write_injections(folder / "injections.hdf", found)
    return found


@pytest.fixture
def events():
    frames = [build.samples(seed, 150) for seed in range(len(NAMES))]
    frames[0].loc[7, [MEAN, STD]] = np.nan
    frames[1]["weights"] = np.where(frames[1][MEAN] > 1, 5.0, np.arange(150) % 2)
    return frames


def edit(path, **settings):
    text = path.read_text()
    for key, value in settings.items():
        line = (
            f"{key} = {value}" if path.suffix == ".prior" else f"{key.replace('_', '-')} = {value}"
        )
        text, count = re.subn(rf"(?m)^{line.split()[0]} = .*", line, text)
        text += "" if count else f"{line}\n"
    path.write_text(text)


def narrow(path):
    """Keep the middle tenth of each uniform prior."""

    def middle(limits):
        low, high = np.quantile(np.array(limits.groups(), dtype=float), [0.45, 0.55])
        return f"minimum={low}, maximum={high}"

    path.write_text(re.sub(r"minimum=(\S+), maximum=([^,]+)", middle, path.read_text()))


def run_pipe(ini, label):
    """Every stage, and the posterior that the popsummary file holds."""
    edit(Path(ini), collection_seed=1)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PWD": os.getcwd(), "USER": "test"}
    for command in (["gwpopulation_pipe", ini], ["bash", "-e", f"{label}/submit/{label}.sh"]):
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-4000:]
    [summary] = Path(label, "result").glob("*_popsummary_result.h5")
    with h5py.File(summary) as file:
        assert list(file.attrs["events"]) == NAMES
        names = list(file.attrs["hyperparameters"])
        return pd.DataFrame(file["posterior/hyperparameter_samples"][()], columns=names)


def sample_weights(point, frame, density):
    """The population over the pipe's default priors, times the samples' own weights."""
    event = {name: frame[name].to_numpy() for name in frame}
    event["mass_1"], z = event["mass_1_source"], event["redshift"]
    volume = 4 * np.pi * build.lal_cosmology().differential_comoving_volume(z).value
    own = event.get("weights", 1.0)
    return density(event, point) / (volume * (1 + z) * event["mass_1"]) * own / np.mean(own)


def log_selection(point, injections, density):
    found = np.sum(density(injections, point) / injections["prior"])
    return np.log(found / injections["total_generated"])


def direct_sums(point, events, injections, density):
    """Each event's log likelihood, and the log selection."""
    memory = point["mu_memory"], point["sigma_memory"]
    means = [
        np.mean(sample_weights(point, frame, density) * build.plain_factor(frame, *memory))
        for frame in events
    ]
    return np.log(means), log_selection(point, injections, density)


def direct_quantiles(levels, events, injections):
    """Quantiles of mu_memory, from the likelihood on a grid of it, sigma_memory and alpha."""
    points = [{"alpha": alpha, "beta": 1, "lamb": 2} for alpha in np.arange(-3.75, 12, 0.5)]
    selections = np.array([log_selection(point, injections, power_laws) for point in points])
    mu = 100 * np.sinh(np.linspace(-4, 4, 201)) / np.sinh(4)
    sigma = mu[100::2]
    likelihood = np.exp(-len(events) * selections)
    for frame in events:
        weights = np.transpose([sample_weights(point, frame, power_laws) for point in points])
        factors = build.plain_factor(frame, mu[:, None, None], sigma[:, None])
        likelihood = likelihood * (factors @ weights)
    below = cumulative_trapezoid(np.trapezoid(likelihood.sum(axis=-1), sigma), mu, initial=0)
    return np.interp(levels, below / below[-1], mu)


def power_laws(data, point):
    from astropy.cosmology import FlatLambdaCDM

    mass, ratio, z = data["mass_1"], data["mass_ratio"], data["redshift"]
    slope, beta = 1 - point["alpha"], 1 + point["beta"]
    masses = slope * mass ** (slope - 1) / (300**slope - 3**slope)
    ratios = beta * ratio ** (beta - 1) / (1 - (3 / mass) ** beta)
    grid = np.linspace(0, 2.3, 3000)
    # Planck15 as gwpopulation has it, without radiation.
    cosmology = FlatLambdaCDM(67.74, 0.3075)
    rates = cosmology.differential_comoving_volume(grid).value * (1 + grid) ** (point["lamb"] - 1)
    rates = np.interp(z, grid, rates, right=0) / np.trapezoid(rates, grid)
    return masses * ratios * rates * (mass * ratio >= 3) * (mass <= 300)


def test_the_papers_masses_follow_the_ini():
    from gwpopulation_pipe.data_analysis import _load_model

    [name] = PipeConfig(ROOT / "example_configs" / "paper.ini").models["mass"]
    model = _load_model(name, SimpleNamespace(minimum_mass=5, maximum_mass=150))
    assert (model.mmin, model.mmax) == (5, 150)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_last_stages_weights_are_not_taken_for_the_samples_own():
    from bilby.hyper.model import Model
    from gwpopulation.hyperpe import HyperparameterLikelihood
    from gwpopulation_pipe.data_analysis import resample_single_event_posteriors

    point = {"mu_memory": 2.0, "sigma_memory": 1.0}
    frames = [build.samples(seed).assign(prior=2.0, log_weight=0.0) for seed in range(2)]
    likelihood = HyperparameterLikelihood(frames, Model([GaussianMemory()]))
    likelihood.hyper_prior.parameters = likelihood.parameters
    result = SimpleNamespace(posterior=pd.DataFrame([point]))
    samples, _ = resample_single_event_posteriors(likelihood, result, save=False)
    stage = importlib.import_module("gwpopulation_pipe.common_format")
    expected = build.plain_factor(samples, 2, 1)
    np.testing.assert_allclose(GaussianMemory()(samples, **point), expected)
    del samples["log_weight"]
    np.testing.assert_allclose(GaussianMemory()(samples, **point), expected)
    del sys.modules[stage.__name__]
    np.testing.assert_allclose(GaussianMemory()(samples, **point), expected * samples["weights"])


def test_the_smallest_change_on_numpy_with_dynesty(folder, events, injections):
    for name, frame in zip(NAMES, events, strict=True):
        labels = {"C01:IMRPhenomXPHM": frame, "C01:Mixed": build.without_memory(frame)}
        build.write_summary(folder / "events" / f"{name}.h5", labels)
    # bilby draws the first live points itself, and its own generator heeds only this name.
    sampler = "{sampling_seed: 1, nlive: 40, sample: unif, bound: multi, dlogz: 1, "
    sampler += "check_point_plot: False}"
    edit(folder / "smallest_change.ini", sampler_kwargs=sampler, plot=False, n_post_samples=20)
    edit(folder / "smallest_change.prior", beta=1, lamb=2)

    posterior = run_pipe("smallest_change.ini", "small")

    assert posterior["mu_memory"].nunique() > 20
    for _, point in posterior.iloc[:: len(posterior) // 8].iterrows():
        logs, selection = direct_sums(point, events, injections, power_laws)
        stored = point[[f"ln_bf_{i}" for i in range(len(NAMES))]].to_numpy()
        assert stored == pytest.approx(logs, abs=1e-4)
        total = logs.sum() - len(NAMES) * selection
        assert point["log_likelihood"] == pytest.approx(total, abs=1e-3)

    # Both of the pipe's files can be reused, and neither gets the memory's factor twice.
    levels = [0.16, 0.5, 0.84]
    quantiles = direct_quantiles(levels, events, injections)
    paths = list(Path("small", "result").glob("*_result.h*5"))
    assert len(paths) == 2
    for path in paths:
        population = load_population_result(path)
        loaded = load_posteriors("events", parameters=population.variables)
        fit, account = reuse_population(loaded, population, MemoryBounds(), 0, "completed")
        assert account["model_check"]["agrees"] and account["model_check"]["events"] == 3
        assert account["events_not_in_fit"] == account["events_not_given"] == fit.problems == []
        assert [fit.cdf("mu_memory", x) for x in quantiles] == pytest.approx(levels, abs=0.005)
        assert fit.table.sampled and fit.effective_share > 0.99


def test_the_papers_model_from_bilby_results_on_jax_with_numpyro(folder, events, injections):
    from bilby.hyper.model import Model

    from bilby_memory_hier.population.models import paper_models
    from bilby_memory_hier.population.priors import with_shares

    for name, frame in zip(NAMES, events, strict=True):
        build.write_bilby(folder / "events" / name / "result.hdf5", frame)
    ini = folder / "paper.ini"
    ini.write_text(re.sub(r",\n +memory: .*", "", ini.read_text()))
    # Under the whole priors, so few samples give the likelihood spikes, in which a chain sticks.
    narrow(folder / "paper.prior")
    sampler = "{num_warmup: 60, num_samples: 12, plot_trace: False}"
    edit(ini, sampler_kwargs=sampler, plot=False, sample_regex="{GWTC: events/*/result.hdf5}")
    assert configure(["paper.ini", "--output", "new.ini", "--export", "copies"]) == 0

    posterior = run_pipe("new.ini", "paper")

    def density(data, point):
        return Model(paper_models(), cache=False).prob(data, **with_shares(dict(point)))

    assert posterior["mu_memory"].nunique() > 8
    for _, point in posterior.iloc[::3].iterrows():
        logs, selection = direct_sums(point, events, injections, density)
        stored = point[[f"ln_bf_{i}" for i in range(len(NAMES))]].to_numpy()
        # The isotropic spin prior is 1/4.
        assert stored == pytest.approx(logs + np.log(4), abs=1e-4)
        assert np.log(point["selection"]) == pytest.approx(selection, abs=1e-6)
