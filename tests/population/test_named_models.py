import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from bilby_memory_hier import GaussianMemory, InputError
from bilby_memory_hier.population.joint.named_population import load_population
from bilby_memory_hier.population.likelihood import astrophysical_model, log_density, variable_names
from bilby_memory_hier.population.named_models import ModelLimits, build_population, split_names
from bilby_memory_hier.population.simulate import simulate_injections

pytestmark = pytest.mark.both_gwpopulations

DATA = {k: v for k, v in simulate_injections(20).items() if np.ndim(v)}
OWN_MODULE = """
open("imported", "w").close()
def flat(dataset, low, high):
    return (dataset["mass_1"] > low) * (dataset["mass_1"] < high) / (high - low)
def above_low(reference, low):
    return dict(minimum=low + 50, maximum=200)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder, with a user's module that leaves a mark when it is imported."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "users_models.py").write_text(OWN_MODULE)
    yield tmp_path
    sys.modules.pop("users_models", None)


@pytest.mark.parametrize(
    "texts",
    [
        ["c", "powerlaw"],
        ["mass:c", "redshift: powerlaw"],
        ["{mass: [c], redshift: [powerlaw]}"],
        ['{"mass": ["c"], "redshift": ["powerlaw"]}'],
        ["{mass:", "[c],", "redshift:", "[powerlaw]}"],
    ],
)
def test_the_pipes_ways_of_writing_names(texts):
    assert split_names(texts) == ["c", "powerlaw"]


@pytest.mark.pipe
def test_every_short_name_gives_the_pipes_model():
    analysis = pytest.importorskip("gwpopulation_pipe.data_analysis")
    main = pytest.importorskip("gwpopulation_pipe.main")
    args = SimpleNamespace(minimum_mass=3.0, maximum_mass=90.0, max_redshift=1.7)
    ours = [f"bilby_memory_hier.population.models.{n}" for n in ("PaperRedshift", "spin_tilts")]
    ours.append("bilby_memory_hier.population.models.BrokenPowerLawTwoPeaks")
    names = {name: name for name in (*analysis.MODEL_MAP, *ours)}
    for short, name in (names | main.MASS_MODELS | main.REDSHIFT_MODELS).items():
        expected = analysis._load_model(name, args)
        (found,) = build_population([short], (), ModelLimits(**vars(args))).models
        assert found is expected or type(found) is type(expected) is not type(split_names), short
        for limit in ("mmin", "mmax", "z_max"):
            assert getattr(found, limit, None) == getattr(expected, limit, None), short


def test_beta_spins_from_a_mean_and_a_variance():
    point = {"mu_chi": 0.3, "sigma_chi": 0.02, "amax": 0.99}
    model = astrophysical_model(build_population(["iid_spin_magnitude"], point))
    assert variable_names(model) == set(point)
    grid = np.linspace(1e-6, 0.99 - 1e-6, 4001)
    density = np.exp(log_density(np, model, {"a_1": grid, "a_2": 0 * grid + 0.3}, point))
    assert np.average(grid, weights=density) == pytest.approx(0.3, rel=1e-4)
    assert np.cov(grid, aweights=density, ddof=0) == pytest.approx(0.02, rel=1e-3)
    assert (log_density(np, model, DATA, point | {"sigma_chi": 0.24}) == -np.inf).all()
    shapes = {"alpha_chi": 2.0, "beta_chi": 5.0}
    direct = astrophysical_model(
        build_population(["IID_Spin_Magnitude"], {*point, *shapes} - {"amax"})
    )
    expected = stats.beta(2, 5).logpdf([DATA["a_1"], DATA["a_2"]]).sum(axis=0)
    np.testing.assert_allclose(log_density(np, direct, DATA, shapes), expected)


def test_a_real_configuration(real_data):
    lines = (real_data / "gwpopulation_pipe" / "gwtc3.ini").read_text().splitlines()
    (names,) = (line.split("=", 1)[1] for line in lines if line.startswith("all-models"))
    prior_file = real_data / "gwpopulation_pipe" / "PLPP.prior"
    population = load_population([names], prior_file, ModelLimits(2, 100, 1.9))
    assert set(population.priors.constraint_keys) == {"alpha_chi", "beta_chi"}
    assert (len(population.priors.non_fixed_keys), population.priors.fixed_keys) == (13, ["amax"])
    assert (len(population.variables), population.bounds) == (7, {})
    assert population.models.models[2].z_max == 1.9


def test_the_papers_example_for_the_pipe(request, monkeypatch):
    monkeypatch.chdir(request.config.rootpath / "example_configs")
    alone = load_population([], "paper.prior")
    assert (alone.models, alone.bounds) == (None, {"mu": (-100, 100), "sigma": (0, 100)})
    assert alone.priors["lam_1"].required_variables == ["lam_0"]
    names = ["DirichletBrokenPowerLawTwoPeaks", "PaperRedshift", "PipeSpins", "spin_tilts"]
    named = load_population([*names, "memory:memory.json"], "paper.prior")
    assert type(named.models.models[-1]) is GaussianMemory and len(named.priors) == 17


def test_only_the_user_can_have_a_module_imported(folder):
    (folder / "own.json").write_text(json.dumps({"module": "users_models", "class": "flat"}))
    (folder / "own.prior").write_text(
        "low = Uniform(2, 5)\nlamb = 1\n"
        "high = ConditionalUniform(condition_func='users_models.above_low', minimum=0, maximum=1)"
    )
    for attempt in (
        lambda: build_population(["users_models.flat"], ()),
        lambda: build_population(["bilby_memory_hier.report.outputs.write_fit"], ()),
        lambda: build_population(["own.json"], (), named_by_user=True),
        lambda: load_population(["powerlaw"], "own.prior"),
    ):
        with pytest.raises(InputError, match="no code is run because a file names it"):
            attempt()
    assert not (folder / "imported").exists()
    population = load_population(["mass:users_models.flat"], "own.prior")
    assert (population.variables, list(population.priors)) == (["mass_1"], ["low", "high"])


@pytest.mark.parametrize(
    "names, priors, limits, message",
    [
        (["powerlow"], "lamb = 1", {}, "Did you mean powerlaw"),
        (["{mass: [c, d]}"], "lamb = 1", {}, "several models of one kind"),
        (["powerlaw", "PowerLawRedshift"], "lamb = 1", {}, "given twice"),
        (["no_such_module.model"], "lamb = 1", {}, "Cannot import no_such_module.model"),
        (["powerlaw"], "lam = Uniform(0, 1)", {}, "has no prior for lamb"),
        (["powerlaw"], "lamb = Uniform(0, 1)", {"minimum_mass": 3}, "takes --minimum-mass"),
        (["powerlaw"], "lamb = 1\nmu_memory = Gaussian(0, 1)", {}, "mu_memory is a Gaussian"),
    ],
)
def test_mistakes_are_named(folder, names, priors, limits, message):
    (folder / "a.prior").write_text(priors)
    with pytest.raises(InputError, match=message):
        load_population(names, "a.prior", ModelLimits(**limits))
