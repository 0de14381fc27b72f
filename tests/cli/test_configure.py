import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

from bilby_memory_hier import GaussianMemory, load_posteriors
from bilby_memory_hier.cli.configure import main
from bilby_memory_hier.core.amplitude import MEAN
from bilby_memory_hier.files.pipe_config import PipeConfig
from bilby_memory_hier.files.results.read import read_analyses
from tests.population import event_builders as build

LABEL = "C01:IMRPhenomXPHM"
INI = f"""# my run
all-models = {{mass: [a, c], redshift: [powerlaw]}}  # two jobs
prior-file = run.prior
parameters = [mass_1, mass_ratio, redshift]
sample-regex = {{O3: events/*}}
preferred-labels = [Other, {LABEL}]
ignore = [GW190425]
vt-parameters = [mass, redshift]
"""
PRIOR = "alpha = Uniform(minimum=-4, maximum=12, latex_label='$\\\\alpha$')\nmmin = 3"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("run.ini").write_text(INI)
    Path("run.prior").write_text(PRIOR)
    frame = build.samples(0)
    labels = {"C00:First": build.without_memory(frame), LABEL: frame}
    build.write_summary(Path("events/GW190412_053044.h5"), labels)
    Path("events/GW190425_081805.h5").write_text("ignored, so never opened")
    return tmp_path


def configure(*options, ini="run.ini"):
    return main([ini, "--output", "new.ini", *options])


def outcome():
    """The new configuration's models, priors and memory model, as the pipe would load them."""
    from bilby.core.prior import ConditionalPriorDict

    config = PipeConfig(Path("new.ini"))
    file = config.value("prior-file")
    load = ConditionalPriorDict.from_json if file.endswith(".json") else ConditionalPriorDict
    entry = json.loads(Path(config.models["memory"][0]).read_text())
    bounds = {name: (prior.minimum, prior.maximum) for name, prior in load(filename=file).items()}
    return config.models, bounds, entry["kwargs"]


def assert_joins(kwargs, frame):
    dataset = {name: frame[column].to_numpy() for name, column in kwargs["columns"].items()}
    factor = GaussianMemory(**kwargs)(dataset, mu_memory=1, sigma_memory=2)
    np.testing.assert_allclose(factor, build.plain_factor(frame, 1, 2))


def test_one_entry_and_two_prior_lines_are_the_whole_change(folder):
    assert configure() == 0
    assert Path("new.ini").read_text() == INI.replace(
        "[powerlaw]}", f"[powerlaw], memory: [{folder}/new.gaussian.json]}}"
    ).replace("run.prior", f"{folder}/new.memory.prior")
    assert Path("new.memory.prior").read_text().startswith(PRIOR + "\nmu_memory")
    assert (Path("run.ini").read_text(), Path("run.prior").read_text()) == (INI, PRIOR)
    _, bounds, kwargs = outcome()
    assert (bounds["mu_memory"], bounds["sigma_memory"]) == ((-100, 100), (0, 100))
    assert_joins(kwargs, build.samples(0))


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace(" = ", ": ").replace("all-m", "all_m").replace("r-f", "r_f"),
        lambda text: text.replace("{mass", "{\n  mass").replace("c], ", "c],\n  "),
        lambda text: re.sub(r"(?m) = ([^#\n]*\S)( +#.*)?$", r' = "\1"', text),
        lambda text: text.replace("{O3: events/*}", '{"O3": "events/*"}'),
    ],
)
def test_an_ini_as_people_save_it(change):
    assert configure() == 0
    expected = outcome()
    Path("run.ini").write_bytes(change(INI).encode())
    Path("run.prior").write_text(f"\ufeff  # mine\r\n \n{PRIOR}  # fixed".replace(" = ", "\xa0= "))
    assert configure("--overwrite") == 0
    assert outcome() == expected


def test_bounds_come_from_the_option_then_the_prior_file(capsys):
    from bilby.core.prior import PriorDict, Uniform

    PriorDict({"mu_memory": Uniform(-1, 1), "sigma_memory": Uniform(0, 2)}).to_json(".", "a")
    Path("run.ini").write_text(INI.replace("run.prior", "a_prior.json"))
    assert configure("--mu-bounds", "-5", "6") == 0
    assert outcome()[1] == {"mu_memory": (-5, 6), "sigma_memory": (0, 2)}
    assert configure("--overwrite", "--sigma-bounds", "-1", "6") == 1
    assert "cannot be negative" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (LABEL, "Absent", rf"GW190412_053044.h5 \[C00:First\], though {LABEL} has them"),
        ("[mass, redshift]", "[mass, memory]", "vt-parameters has memory"),
        ("# my run", "draw-population-samples = True", "draw-population-samples"),
        ("# my run", "injection-file = a.json", "simulate posteriors"),
        ("[powerlaw]", "[powerlaw], memory: [a.json]", "already has an entry memory"),
        ("[powerlaw]", "[powerlaw], a: [bilby_memory_hier.GaussianMemory]", "count twice"),
        ("mass_ratio,", f"mass_ratio, {MEAN},", "has a memory column"),
        ("mass_ratio,", "mass_ratio, chi_eff,", "no column chi_eff, so the pipe would drop it"),
        ("events/*", "elsewhere/*", "leaves no event file"),
        ("[GW190425]", "None", "GW190425_081805.h5 is not a result"),
        ("run.prior", "gone.prior", "gone.prior, does not exist"),
        ("all-models", "All-Models", "lower case"),
        ("[powerlaw]}", "[powerlaw]", "INI|all-models"),
        ("# my run", "prior-file = twice", "not a gwpopulation_pipe INI"),
    ],
)
def test_what_would_fail_in_the_pipe_is_refused_first(capsys, old, new, message):
    Path("run.ini").write_text(INI.replace(old, new))
    assert configure() == 1
    assert re.search(message, capsys.readouterr().err)
    assert not list(Path().glob("new*"))


def test_nothing_is_overwritten_unasked(capsys):
    assert [configure(), configure()] == [0, 1]
    assert main(["run.ini", "--output", "run.ini", "--overwrite"]) == 1
    assert main(["run.ini", "--output", "a;b.ini"]) == 1
    errors = capsys.readouterr().err
    assert all(text in errors for text in ("new.ini exists", "is an original", "cannot take"))
    assert Path("run.ini").read_text() == INI


def test_a_model_entry_for_the_memory_under_another_name(capsys):
    assert configure() == 0
    Path("run.ini").write_text(INI.replace("[powerlaw]", "[powerlaw], a: [new.gaussian.json]"))
    assert configure("--overwrite") == 1 and "count twice" in capsys.readouterr().err


def test_the_pipe_is_never_left_to_resume_another_analysis(capsys):
    results = Path("outdir/result")
    results.mkdir(parents=True)
    resume = results / "label_mass_a_redshift_powerlaw_memory_gaussian_resume.pickle"
    (results / "label_mass_a_redshift_powerlaw_resume.pickle").write_bytes(bytes(1000))
    resume.write_bytes(pickle.dumps({}))
    assert configure() == 0
    resume.write_bytes(bytes(1000))
    assert configure("--overwrite", "--mu-bounds", "-5", "5") == 1
    assert f"{resume} is from a run of the same name" in capsys.readouterr().err
    assert outcome()[1]["mu_memory"] == (-100, 100)
    assert configure("--overwrite", "--template", "paper") == 0
    assert outcome()[0]["memory"][0].endswith("/new.paper_gaussian.json")


def test_an_export_keeps_the_key_that_chooses_the_prior():
    Path("run.ini").write_text(INI.replace("events/*", "events/*, O4: none/*"))
    assert configure("--export", "copies") == 0
    assert list(PipeConfig(Path("new.ini")).mapping("sample-regex")) == ["O3", "O4"]


def test_bilby_results_are_exported_with_their_priors(capsys):
    frame = build.samples(1, time=1242459857.4).assign(snr=1j)
    original = build.write_bilby(Path("events/result.hdf5"), frame, build.EUCLIDEAN_PRIORS)
    assert configure() == 1
    assert re.search(r"Give --export FOLDER .*\n  events/result.hdf5", capsys.readouterr().err)

    assert configure("--export", "copies") == 0
    assert "assume distance-prior = comoving for events/result.hdf5" in capsys.readouterr().err
    assert_joins(outcome()[2], frame)
    assert load_posteriors("copies/O3/GW190521_074359.h5")[0].equals(load_posteriors(original)[0])


def test_an_ini_in_another_folder_and_collected_data(folder, monkeypatch):
    Path("data").mkdir()
    Path("data/posteriors_posterior_files.txt").write_text("GW190412: events/GW190412_053044.h5\n")
    Path("run.ini").write_text(INI.replace("ignore = [GW190425]", "existing-data-directory = data"))
    monkeypatch.chdir("events")
    assert configure(ini="../run.ini") == 0
    assert_joins(outcome()[2], build.samples(0))


@pytest.mark.parametrize("name", ["gwtc3.ini", "o4a_config_complete.ini"])
def test_real_configurations(real_data, folder, name):
    source = real_data / "gwpopulation_pipe"
    text = re.sub(r"/home/USER/[\w/-]*/(?=\w+/\*\.h5)", f"{folder}/", (source / name).read_text())
    Path("run.ini").write_text(text)
    before = PipeConfig(Path("run.ini"))
    Path(before.value("prior-file")).write_text((source / "PLPP.prior").read_text())
    Path("events").rename("o3a_samples")

    assert configure() == 0

    models, bounds, kwargs = outcome()
    assert list(models.items())[:-1] == list(before.models.items())
    assert bounds["alpha"] == (-4, 12) and bounds["mu_memory"] == (-100, 100)
    assert_joins(kwargs, build.samples(0))
    changed = set(Path("new.ini").read_text().split("\n")) - set(text.split("\n"))
    assert sorted(line.partition("=")[0] for line in changed) == ["all-models", "prior-file"]


@pytest.mark.pipe
@pytest.mark.parametrize("labels", [None, ["None"], ["Absent", LABEL]])
def test_the_label_is_the_one_that_the_pipe_picks(labels):
    collection = pytest.importorskip("gwpopulation_pipe.data_collection")
    from bilby_memory_hier.population.pipe.join import pipe_analysis

    path = "events/GW190412_053044.h5"
    picked = collection.load_posterior_from_meta_file(path, labels)[1]["label"]
    assert pipe_analysis(Path(path), labels or ()).label == picked


def test_the_template_goes_to_the_model_and_must_be_there(capsys):
    assert configure("--template", "step") != 0
    assert "no columns for the template step" in capsys.readouterr().err
    assert configure() == 0 and outcome()[2]["template"] == "completed"
    assert "the paper's columns are used" in capsys.readouterr().err
    assert configure("--template", "paper", "--overwrite") == 0
    assert outcome()[2]["template"] == "paper"


def test_a_tables_own_prior_is_the_pipes_or_an_error(capsys):
    frame = build.samples(1).drop(columns="mass_1").rename(columns={"mass_1_source": "mass_1"})
    z = frame["redshift"]
    volume = build.lal_cosmology().differential_comoving_volume(z.to_numpy()).value
    path = Path("events/GW190521.csv")
    build.write_table(path, frame.assign(prior=frame["mass_1"] * volume * (1 + z) ** 3))
    assert configure("--export", "copies") != 0 and not Path("copies").exists()
    assert "has a column prior, which the pipe would replace" in capsys.readouterr().err
    build.write_table(path, frame.assign(prior=frame["mass_1"] * volume * (1 + z)))
    assert configure("--export", "copies") == 0
    [copy] = read_analyses("copies/O3/GW190521.h5")
    assert "mass_1_source" in copy.columns and "mass_1" not in copy.columns


@pytest.mark.parametrize("spent", [False, True])
def test_an_exported_copy_has_the_weights_that_its_original_had(spent):
    import h5py

    frame = build.samples(1).assign(weights=np.linspace(1, 3, 200))
    with h5py.File(build.write_bilby(Path("events/GW190521.hdf5"), frame), "r+") as file:
        file["meta_data/reweighted_using_rejection_sampling"] = spent
    assert configure("--export", "copies") == 0
    factor = GaussianMemory(**outcome()[2])({"redshift": frame["redshift"].to_numpy()}, 0, 0)
    np.testing.assert_allclose(factor, 1 if spent else frame["weights"] / 2)


def test_an_aligned_run_is_refused_for_a_population_of_tilts(capsys):
    frame = build.samples(1).assign(cos_tilt_1=1.0, cos_tilt_2=-1.0)
    build.write_summary(Path("events/GW190521.h5"), {LABEL: frame})
    Path("run.ini").write_text(INI.replace("redshift]\nsample", "redshift, cos_tilt_1]\nsample"))
    assert configure() != 0 and "has aligned spins" in capsys.readouterr().err
