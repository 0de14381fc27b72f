import argparse

import h5py
import numpy as np
import pytest

from bilby_memory_hier import InputError, load_injections
from bilby_memory_hier.cli.catalog_options import add_catalog_arguments, load_inputs
from bilby_memory_hier.core.columns import SOURCE_COLUMNS
from bilby_memory_hier.files import injections as injection_files
from tests.population import event_builders as build

YEAR = 31_557_600
O3A, O3B, O4A = (1238166018, 1253977218), (1256655618, 1269363618), (1368975618, 1389456018)
LAYOUTS = ["GWTC-3", "Cartesian", "polar", "factored"]
JOINT = "lnpdraw_mass1_source_mass2_source_redshift_"


def draw(size, seed=0):
    """m_1 ~ 1 / m_1 on [10, 100], m_2 ~ U(0, m_1), z ~ 2 z, a ~ 2 a, and isotropic spins."""
    rng = np.random.default_rng(seed)
    drawn = {"mass_1": 10 ** rng.uniform(1, 2, size), "mass_ratio": rng.uniform(0, 1, size)}
    drawn |= {name: rng.power(2, size) for name in ("redshift", "a_1", "a_2")}
    return drawn | {f"cos_tilt_{i}": rng.uniform(-1, 1, size) for i in "12"}


def true_density(drawn):
    return 2 * drawn["redshift"] * drawn["a_1"] * drawn["a_2"] / (drawn["mass_1"] * np.log(10))


def write(path, layout, drawn, run=O3A, generated=None, years=1.0, **extra):
    mass, z = drawn["mass_1"], drawn["redshift"]
    columns = {"mass1_source": mass, "mass2_source": mass * drawn["mass_ratio"]}
    factors = {
        "mass1_source": 1 / (mass * np.log(10)),
        "mass2_source_GIVEN_mass1_source": 1 / mass,
        "z": 2 * z,
    }
    cartesian = layout in ("GWTC-3", "Cartesian")
    for i in "12":
        a, tilt, azimuth = drawn[f"a_{i}"], np.arccos(drawn[f"cos_tilt_{i}"]), 100 * z % (2 * np.pi)
        if cartesian:
            parts = np.sin(tilt) * np.cos(azimuth), np.sin(tilt) * np.sin(azimuth), np.cos(tilt)
            columns |= {f"spin{i}{axis}": a * part for axis, part in zip("xyz", parts, strict=True)}
            factors[f"spin{i}x_spin{i}y_spin{i}z"] = 2 * a / (4 * np.pi * a**2)
        else:
            names = [f"spin{i}_{part}" for part in ("magnitude", "polar_angle", "azimuthal_angle")]
            columns |= zip(names, (a, tilt, azimuth), strict=True)
            factors |= zip(names, (2 * a, np.sin(tilt) / 2, 0 * a + 0.5 / np.pi), strict=True)
    density = np.prod(list(factors.values()), axis=0)
    columns["z" if layout == "factored" else "redshift"] = z
    if run:
        columns["gps_time" if layout == "GWTC-3" else "time_geocenter"] = np.linspace(*run, len(z))
    with h5py.File(path, "w") as file:
        file.attrs["total_generated"] = generated or len(z)
        if layout == "GWTC-3":
            columns |= {"sampling_pdf": density, "ifar_gstlal": 0 * z + 100} | extra
            for name, values in columns.items():
                file[f"injections/{name}"] = values
            file["injections"].attrs.update(dict(file.attrs), analysis_time_s=years * YEAR)
            return path
        if layout == "factored":
            columns |= {f"lnpdraw_{name}": np.log(factor) for name, factor in factors.items()}
        else:
            columns[JOINT + "_".join(list(factors)[3:])] = np.log(density)
        columns |= {"gstlal_far": 0 * z + 0.01} | extra
        file["events"] = np.rec.fromarrays(list(columns.values()), names=list(columns))
        file.attrs["total_analysis_time"] = years * YEAR
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_density_that_was_drawn_from(tmp_path, layout, monkeypatch):
    monkeypatch.setattr(injection_files, "_BLOCK_ROWS", 300)
    drawn, weights = draw(1000), np.linspace(0.5, 2, 1000)
    column = "mixture_weight" if layout == "GWTC-3" else "weights"
    path = write(tmp_path / "a.hdf", layout, drawn, generated=7000, years=0.5, **{column: weights})
    found = load_injections(path)
    assert list(found) == [*SOURCE_COLUMNS, "prior", "total_generated", "analysis_time"]
    for name in SOURCE_COLUMNS:
        np.testing.assert_allclose(found[name], drawn[name], atol=1e-12)
    np.testing.assert_allclose(found["prior"], true_density(drawn) / weights, rtol=1e-10)
    assert (found["total_generated"], found["analysis_time"]) == (7000, 0.5)


def test_several_runs_count_by_their_time(tmp_path):
    files = []
    for run, size, years, horizon in ((O3A, 60_000, 0.5, 0.4), (O4A, 20_000, 1.5, 0.8)):
        drawn = draw(size, seed=size)
        far = np.where(drawn["redshift"] < horizon, 0.1, np.inf)
        path = tmp_path / f"{size}.hdf"
        files.append(write(path, "polar", drawn, run, years=years, gstlal_far=far))
    found = load_injections(files)
    # A population flat in mass and mass ratio, with z ~ 3 z^2, is found at horizon^3.
    population = 3 * found["redshift"] ** 2 * found["a_1"] * found["a_2"] / 90
    exposure = (
        found["analysis_time"] * np.sum(population / found["prior"]) / found["total_generated"]
    )
    assert exposure == pytest.approx(0.5 * 0.4**3 + 1.5 * 0.8**3, rel=0.03)
    for twice in (files[0], write(tmp_path / "other.hdf", "polar", draw(500))):
        with pytest.raises(InputError, match="cover the same time"):
            load_injections([files[0], twice])


def cut_columns(layout):
    """Two semianalytic rows, then four that searches saw."""
    first, second = np.array([[np.inf, np.inf, 0.5, 9, 3, np.inf], [np.inf] * 3 + [0.1, 2, np.inf]])
    if layout == "GWTC-3":
        return {
            "name": np.array([b"o1", b"o2"] + [b"o3"] * 4),
            "optimal_snr_net": np.array([11, 9, 8, 8, 30, 30.0]),
            "ifar_gstlal": 1 / first,
            "ifar_pycbc_bbh": 1 / second,
        }
    snr = np.array([11, 9, 0, 0, 0, 0.0])
    return {
        "semianalytic_observed_phase_maximized_snr_net": snr,
        "gstlal_far": first,
        "o4a_cwb-bbh_far": second,
        "weights": np.arange(1.0, 7),
    }


@pytest.mark.parametrize("layout", LAYOUTS[:2])
@pytest.mark.parametrize(
    ("far", "snr", "rows"), [(1, 10, [0, 2, 3]), (0.25, 12, [3]), (2.5, 8.5, [0, 1, 2, 3, 4])]
)
def test_searches_cut_on_rate_and_the_early_runs_on_snr(tmp_path, layout, far, snr, rows):
    drawn = draw(6)
    path = write(tmp_path / "a.hdf", layout, drawn, **cut_columns(layout))
    assert load_injections(path, far, snr)["mass_1"].tolist() == drawn["mass_1"][rows].tolist()


@pytest.mark.pipe
@pytest.mark.parametrize("layout", LAYOUTS[:2])
def test_the_stock_pipe_finds_the_same(tmp_path, layout):
    helper = pytest.importorskip("gwpopulation_pipe.vt_helper")
    path = write(tmp_path / "a.hdf", layout, draw(6), **cut_columns(layout))
    stock = helper.load_injection_data(str(path), ifar_threshold=1, snr_threshold=10)
    for name, values in load_injections(path).items():
        np.testing.assert_allclose(values, stock[name], rtol=1e-12)


def test_written_injections_come_back(tmp_path):
    drawn = draw(50)
    drawn |= {"prior": true_density(drawn), "total_generated": 900, "analysis_time": 2.0}
    build.write_injections(tmp_path / "a.hdf", drawn)
    for name, values in load_injections(tmp_path / "a.hdf").items():
        np.testing.assert_allclose(values, drawn[name], rtol=1e-12)


def test_bad_injection_files_name_the_cause(tmp_path):
    drawn, path = draw(9), tmp_path / "a.hdf"
    for extra, message in (
        ({"ifar_gstlal": np.zeros(9)}, "none of its 9 injections passes"),
        ({"sampling_pdf": np.zeros(9)}, "found injection 0 has prior = 0"),
        ({"redshift": np.ones(4)}, "differ in length"),
        ({"generated": 3}, "more than its total_generated"),
    ):
        with pytest.raises(InputError, match=message):
            load_injections(write(path, "GWTC-3", drawn, **extra))
    for name, message in (
        ("injections/ifar_gstlal", "no false-alarm rate or SNR"),
        ("injections/spin1x", "not in a known layout. It needs spin1_magnitude"),
        ("injections", "holds no injections"),
    ):
        with h5py.File(path, "r+") as file:
            del file[name]
        with pytest.raises(InputError, match=message):
            load_injections(path)
    for content, message in ((path.read_bytes()[:900], "truncated"), (b"text", "not an HDF5")):
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            load_injections(path)


def inputs(tmp_path, events, injections, *options):
    files = [
        build.write_bilby(tmp_path / f"{name}.hdf5", build.samples(seed, 10, time))
        for seed, (name, time) in enumerate(events.items())
    ]
    parser = argparse.ArgumentParser()
    add_catalog_arguments(parser)
    return load_inputs(parser.parse_args(map(str, [*files, "--injections", *injections, *options])))


def test_an_event_outside_the_injections_runs_is_refused(tmp_path):
    early = write(tmp_path / "o3a.hdf", "GWTC-3", draw(400), (O3A[0] + 5e6, O3A[1]))
    late = write(tmp_path / "o4a.hdf", "factored", draw(400, 1), (O4A[0] - 1e6, O4A[1]))
    inside = dict.fromkeys(["GW190408_181802", "GW230518_125908", "GW231123", "undated"])
    outside = {"GW250114_082203": None, "between": O3B[0] + 1e6}
    with pytest.raises(InputError, match=r"runs \(O3a, O4a.*--ignore GW250114_082203 between"):
        inputs(tmp_path, inside | outside, [early, late])

    catalog, found = inputs(tmp_path, inside | outside, [early, late], "--ignore", *outside)
    assert [entry["name"] for entry in catalog.left_out] == list(outside)
    assert len(catalog.posteriors) == 4 and len(found["prior"]) == 800
    assert all(text in " ".join(catalog.notes) for text in ("undated", "end at 100 solar masses"))


def test_without_times_the_runs_come_from_names(tmp_path):
    path = write(tmp_path / "a.hdf", "GWTC-3", draw(6), None, **cut_columns("GWTC-3"))
    with pytest.raises(InputError, match=r"\(O1, O2, O3a, O3b\): GW231123\."):
        inputs(tmp_path, dict.fromkeys(["GW150914", "GW200129", "GW231123"]), [path])


def test_events_and_injections_share_one_threshold(tmp_path):
    path = write(tmp_path / "a.hdf", "polar", draw(4), gstlal_far=np.array([0.1, 0.2, 0.5, 2]))
    (tmp_path / "far.csv").write_text("name,far\nGW190412,0.2\nGW190521,0.5\n")
    options = ["--far-table", tmp_path / "far.csv", "--far-threshold", 0.25]
    catalog, found = inputs(tmp_path, dict.fromkeys(["GW190412", "GW190521"]), [path], *options)
    assert [len(catalog.posteriors), len(found["prior"])] == [1, 2]


@pytest.mark.parametrize("layout", ["GWTC-3", "Cartesian"])
def test_the_first_two_runs_count_even_if_their_rows_have_no_real_times(tmp_path, layout):
    columns = {"name": np.array([b"o1", b"o2", b"o3"]), "optimal_snr_net": np.full(3, 12.0)}
    if layout != "GWTC-3":
        columns = {
            injection_files.SEMIANALYTIC_SNR: np.array([12.0, 12, 0]),
            "o3_a_far": np.ones(3),
        }
    columns["gps_time" if layout == "GWTC-3" else "time_geocenter"] = [0, 0, O3A[0] + 1e6]
    path = write(tmp_path / "a.hdf", layout, draw(3), **columns)
    with pytest.raises(InputError, match=r"\(O1, O2, O3a\): GW200129\."):
        inputs(tmp_path, dict.fromkeys(["GW150914", "GW170104", "GW200129"]), [path])


def test_the_mass_cut_takes_injections_too(tmp_path):
    drawn = draw(400)
    path = write(tmp_path / "a.hdf", "polar", drawn)
    _, found = inputs(tmp_path, {"GW190412": None}, [path], "--mass-cut")
    assert len(found["prior"]) == (drawn["mass_1"] * drawn["mass_ratio"] > 3).sum() < 400
