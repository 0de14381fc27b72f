"""The three extensions of docs/contributing.md work as written, and its paths exist."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from bilby_memory_hier import memory_polarizations
from bilby_memory_hier.cli import fit
from bilby_memory_hier.cli.joint_options import joint_request
from bilby_memory_hier.waveform import families
from tests.manual import ROOT, code_blocks, python_blocks
from tests.waveform.builders import error, generator, whitened

PAGE = "contributing.md"
FAMILY, TEMPLATE, POPULATION = python_blocks(PAGE)


def test_the_family_and_the_template(monkeypatch):
    monkeypatch.setattr(families, "_FAMILY_OF", dict(families._FAMILY_OF))
    names = {}
    exec(FAMILY + TEMPLATE, names)
    # The memory is quadratic in the strain.
    full = memory_polarizations(names["source"], generator("IMRPhenomTHM"))
    assert error(whitened(names["memory"], 4), whitened(full, 4) / 4) < 1e-9

    frequencies, seconds = names["generator"].frequency_array, 20 * 70 * 4.925491e-6
    late = names["memory"]["plus"] * np.exp(-2j * np.pi * frequencies * seconds)
    assert error(names["late"]["plus"], late) < 1e-6


def test_the_population(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("my_models.py").write_text(POPULATION)
    Path("my_models.prior").write_text(*code_blocks(PAGE, "text"))
    [command] = code_blocks(PAGE, "bash")
    request = joint_request(fit._parser().parse_args(shlex.split(command)[1:]))
    gaussian_mass = sys.modules.pop("my_models").gaussian_mass

    assert set(request.variables) == {"mass_1", "redshift"}
    assert request.options["priors"]["mu_mass"].maximum == 60
    masses = np.array([5.0, 30.0, 80.0])
    expected = stats.truncnorm.pdf(masses, -2.7, 27, 30, 10)
    assert gaussian_mass({"mass_1": masses}, 30, 10) == pytest.approx(expected)


def test_the_paths_exist():
    paths = re.findall(r"`([\w.]+/[\w./]*)`", (ROOT / "docs" / PAGE).read_text())
    bases = [ROOT, ROOT / "bilby_memory_hier", ROOT / "bilby_memory_hier" / "event"]
    missing = {path for path in paths if not any((base / path).exists() for base in bases)}
    assert paths and missing <= {"build/html/index.html"}
