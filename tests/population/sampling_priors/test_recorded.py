import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

from bilby_memory_hier import InputError, load_posteriors
from bilby_memory_hier.core.amplitude import MEAN, STD
from bilby_memory_hier.files.results.prior_text import Call, parse_call, split_prior_dict
from tests.population import event_builders as build

LABEL = "C01:IMRPhenomXPHM"
SPINS = {
    "a_1": "Uniform(minimum=0, maximum=0.99)",
    "a_2": "Uniform(minimum=0, maximum=0.99)",
    "tilt_1": "Sine(name='tilt')",
    "tilt_2": "Sine(name='tilt')",
}
GW = "bilby.gw.prior."
DISTANCE = "name='luminosity_distance', minimum=100, maximum=9000"
CASES = {
    "LVK": SPINS
    | {
        "chirp_mass": GW + "UniformInComponentsChirpMass(minimum=10, maximum=90)",
        "mass_ratio": GW + "UniformInComponentsMassRatio(minimum=0.2, maximum=1)",
        "luminosity_distance": GW + f"UniformSourceFrame({DISTANCE})",
    },
    "flat in chirp mass, Euclidean": SPINS
    | {
        "chirp_mass": "Uniform(minimum=10, maximum=90)",
        "mass_ratio": "Uniform(minimum=0.2, maximum=1)",
        "luminosity_distance": "PowerLaw(alpha=2, minimum=100, maximum=9000)",
    },
    "components, another cosmology": SPINS
    | {
        "mass_1": "LogUniform(minimum=40, maximum=120)",
        "mass_2": "TruncatedGaussian(mu=30, sigma=15, minimum=8, maximum=40)",
        "luminosity_distance": GW + f"UniformComovingVolume({DISTANCE}, cosmology='WMAP9')",
    },
    "source frame, odd spins": {
        "total_mass_source": "PowerLaw(alpha=-1.5, minimum=20, maximum=150)",
        "symmetric_mass_ratio": "Uniform(minimum=0.12, maximum=0.24)",
        "redshift": "Uniform(minimum=0.05, maximum=1.2)",
        "a_1": "Beta(alpha=2, beta=3, minimum=0, maximum=0.9)",
        "a_2": "PowerLaw(alpha=1, minimum=0.1, maximum=0.9)",
        "tilt_1": "Uniform(minimum=0.2, maximum=3)",
        "cos_tilt_2": "TruncatedNormal(mu=1, sigma=1, minimum=-1, maximum=1)",
    },
}


@cache
def planck_redshift():
    from astropy.cosmology import Planck15
    from scipy.interpolate import CubicSpline

    grid = np.linspace(0.01, 2, 400)
    return CubicSpline(Planck15.luminosity_distance(grid).value, grid)


def source_frame(drawn):
    """The population's variables by bilby's own conversions."""
    from bilby.gw.conversion import generate_component_masses

    to_redshift = planck_redshift()
    z = drawn["redshift"] if "redshift" in drawn else to_redshift(drawn["luminosity_distance"])
    masses = {name.removesuffix("_source"): drawn[name] for name in drawn if "mass" in name}
    masses = generate_component_masses(masses)
    frame = 1 if "total_mass_source" in drawn else 1 + z
    columns = {
        "mass_1_source": masses["mass_1"] / frame,
        "mass_ratio": masses["mass_2"] / masses["mass_1"],
        "redshift": z,
        "a_1": drawn["a_1"],
        "a_2": drawn["a_2"],
    }
    for name in ("cos_tilt_1", "cos_tilt_2"):
        columns[name] = drawn[name] if name in drawn else np.cos(drawn[name[4:]])
    return pd.DataFrame(columns)


def loaded_prior(tmp_path, priors, drawn):
    frame = source_frame(drawn).assign(**{MEAN: 0.0, STD: 1.0})
    texts = {name: repr(prior) for name, prior in priors.items()}
    [loaded] = load_posteriors(
        build.write_bilby(tmp_path / "a.hdf5", frame, texts), population=True
    )
    return loaded


def draw(case, size):
    import bilby

    bilby.core.utils.random.seed(1)
    priors = bilby.core.prior.PriorDict(dict(CASES[case]))
    return priors, pd.DataFrame(priors.sample(size))


@pytest.mark.parametrize("case", CASES)
def test_the_prior_is_bilbys_density_times_a_numerical_jacobian(tmp_path, case):
    priors, drawn = draw(case, 60)
    slopes = [
        (
            source_frame(drawn.assign(**{name: drawn[name] + 1e-6}))
            - source_frame(drawn.assign(**{name: drawn[name] - 1e-6}))
        ).to_numpy()
        for name in drawn
    ]
    jacobian = np.abs(np.linalg.det(np.stack(slopes, axis=-1)))
    expected = priors.prob(dict(drawn), axis=0) / jacobian
    # bilby interpolates its cosmological priors between 1000 redshifts.
    assert np.ptp(np.log(loaded_prior(tmp_path, priors, drawn)["prior"] / expected)) < 1e-3


@pytest.mark.parametrize("case", list(CASES)[:2])
def test_draws_from_the_prior_are_flat_once_divided_by_it(tmp_path, case):
    frame = loaded_prior(tmp_path, *draw(case, 300_000))
    box = {"mass_1": (25, 48), "mass_ratio": (0.4, 1), "redshift": (0.3, 1.1)}
    inside = frame[np.all([frame[name].between(*box[name]) for name in box], axis=0)]
    for name, limits in box.items():
        heights, squares = (
            np.histogram(inside[name], 4, limits, weights=inside["prior"] ** -power)[0]
            for power in (1, 2)
        )
        assert np.all(np.abs(heights - heights.mean()) < 4 * squares**0.5)
        assert np.all(squares**0.5 < 0.03 * heights)


def shape_of(frame):
    """Which of the usual distance priors the frame has, with flat detector-frame masses."""
    z, cosmology = frame["redshift"].to_numpy(), build.lal_cosmology()
    distance = [cosmology.luminosity_distance(z + step).value for step in (0, 1e-5, -1e-5)]
    shapes = {
        "comoving": cosmology.differential_comoving_volume(z).value / (1 + z),
        "euclidean": distance[0] ** 2 * (distance[1] - distance[2]),
    }
    ratio = frame["prior"] / (frame["mass_1"] * (1 + z) ** 2)
    return [name for name, shape in shapes.items() if np.ptp(np.log(ratio / shape)) < 1e-6]


@pytest.mark.parametrize(
    ("name", "texts", "expected"),
    [
        ("GW190412_mixed_cosmo.h5", {}, "comoving"),
        ("GW190412_mixed_nocosmo.h5", {}, "euclidean"),
        (
            "GW190412.h5",
            {"meta_data/meta_data/reweighting": "uniform_in_comoving_volume"},
            "comoving",
        ),
        ("GW190412.h5", {"meta_data/other/bilby_version": "2.8.3"}, "euclidean"),
    ],
)
@pytest.mark.parametrize("label", [LABEL, "C01:Mixed"])
def test_cosmo_files_do_not_have_the_prior_they_record(tmp_path, name, texts, expected, label):
    labels = dict.fromkeys([LABEL, "C01:Mixed"], build.samples(0))
    path = build.write_summary(tmp_path / name, labels, build.EUCLIDEAN_PRIORS, texts)
    [frame] = load_posteriors(path, labels=label)
    assert shape_of(frame) == [expected]


@pytest.mark.parametrize(
    ("priors", "label", "message"),
    [
        ({}, LABEL, "--mass-prior .* --distance-prior comoving or euclidean, and --spin-prior"),
        (build.EUCLIDEAN_PRIORS, LABEL, "name says neither. Give --distance-prior"),
        (
            build.LVK_PRIORS | {"luminosity_distance": "mine.UniformSourceFrame(1, 9e3)"},
            LABEL,
            "mine.UniformSourceFrame, is of a kind that is not known. Give --distance-prior",
        ),
        (
            build.LVK_PRIORS | {"mass_2": "Uniform(1, 90)"},
            LABEL,
            "not on exactly two mass parameters. Give --mass-prior",
        ),
        (
            {LABEL: build.LVK_PRIORS, "C01:SEOBNRv4PHM": CASES["LVK"] | {"a_1": "Beta(2, 2)"}},
            "C01:Mixed",
            "mixes labels whose spin priors differ",
        ),
    ],
)
def test_an_unknown_prior_is_asked_for_and_never_guessed(tmp_path, priors, label, message):
    labels = dict.fromkeys([LABEL, "C01:SEOBNRv4PHM", "C01:Mixed"], build.samples(0))
    path = build.write_summary(tmp_path / "GW190412.h5", labels, priors)
    with pytest.raises(InputError, match=f"GW190412.h5.*{message}"):
        load_posteriors(path, labels=label, population=True)

    [frame] = load_posteriors(path, labels=label)
    assert list(frame) == [MEAN, STD] and "cannot tell" in frame.attrs["prior_problem"]

    answers = {"mass_prior": "flat-detector-components", "spin_prior": "component"}
    [frame] = load_posteriors(path, labels=label, distance_prior="comoving", **answers)
    assert shape_of(frame) == ["comoving"]


def test_real_release_configurations_give_the_prior(tmp_path, real_data):
    for event in json.loads((real_data / "release-configs.json").read_text()).values():
        texts = {"config_file/config/prior-dict": event["config_file"]["config"]["prior-dict"]}
        path = build.write_summary(tmp_path / "a.h5", {event["label"]: build.samples(0)}, {}, texts)
        assert shape_of(load_posteriors(path, population=True)[0]) == ["comoving"]


def test_a_table_keeps_its_prior_and_must_name_its_frame_without_one(tmp_path):
    stored = build.samples(0).drop(columns="mass_1").rename(columns={"mass_1_source": "mass_1"})
    path = build.write_table(tmp_path / "a.csv", stored.assign(prior=np.arange(1.0, 201)))
    [frame] = load_posteriors(path)
    assert frame["prior"].tolist() == list(range(1, 201))
    np.testing.assert_allclose(frame["mass_1"], stored["mass_1"], rtol=1e-14)
    chirp = stored.drop(columns="mass_1").assign(chirp_mass=20.0)
    for bad, message in (
        (stored, "in which frame mass_1 is"),
        (chirp, "in which frame chirp_mass is"),
        (chirp.assign(prior=1), "its only mass is chirp_mass"),
        (stored.assign(prior=0), "sample 0 has prior = 0.0"),
        (stored.assign(prior=1, mass_ratio=1.2), "mass_ratio = 1.2"),
        (stored.assign(prior=1).drop(columns="a_2"), "no column a_2"),
    ):
        with pytest.raises(InputError, match=message):
            load_posteriors(build.write_table(path, bad), population=True)


def test_a_result_with_only_sampled_columns_is_converted(tmp_path):
    priors, drawn = draw("LVK", 50)
    texts = {name: repr(prior) for name, prior in priors.items()}
    path = build.write_bilby(tmp_path / "a.hdf5", drawn.assign(**{MEAN: 0.0, STD: 1.0}), texts)
    np.testing.assert_allclose(load_posteriors(path)[0].iloc[:, :7], source_frame(drawn), rtol=1e-6)


@pytest.mark.parametrize(
    "cosmology",
    [
        "LambdaCDM(name=None, H0=<Quantity 50. km / (Mpc s)>, Om0=0.6, Ode0=0.4, "
        "Tcmb0=<Quantity 0. K>, Neff=3.04, m_nu=None, Ob0=None)",
        'FlatLambdaCDM(name="mine", H0=50 km / (Mpc s), Om0=0.6, Tcmb0=0 K, m_nu=[0. 0. 0.] eV)',
    ],
)
def test_a_files_own_cosmology_is_used(tmp_path, cosmology):
    from astropy.cosmology import FlatLambdaCDM

    frame, own = build.samples(0), FlatLambdaCDM(50, 0.6)
    z = frame["redshift"].to_numpy()
    frame["luminosity_distance"] = own.luminosity_distance(z).value
    distance = {"luminosity_distance": f"UniformSourceFrame(1, 9e3, cosmology={cosmology})"}
    path = build.write_bilby(tmp_path / "a.hdf5", frame, build.LVK_PRIORS | distance)
    expected = frame["mass_1_source"] * (1 + z) * own.differential_comoving_volume(z).value
    assert np.ptp(np.log(load_posteriors(path)[0]["prior"] / expected)) < 1e-6
    with pytest.raises(InputError, match="fit no known cosmology"):
        load_posteriors(build.write_bilby(path, frame), population=True)


def test_prior_text_is_never_run(tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    assert parse_call(f"PowerLaw(alpha={code})") == Call("PowerLaw", {"alpha": Call("open", {})})
    assert split_prior_dict(f"{{a-1: {code}, b = 3}}") == {"a_1": code}
    assert parse_call("(" * 500) is None
    assert not (tmp_path / "ran").exists()
