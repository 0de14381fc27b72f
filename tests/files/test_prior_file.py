import numpy as np
import pytest
from bilby.core import prior as priors

from bilby_memory_hier import InputError
from bilby_memory_hier.files.prior_file import read_priors


def above(reference, a):
    return {"minimum": a, "maximum": 9}


def read(path, text=None):
    if text is not None:
        path.write_bytes(text.encode())
    return read_priors(path, lambda name: above)


def test_a_real_file_as_bilby_reads_it(real_data):
    path = real_data / "gwpopulation_pipe" / "PLPP.prior"
    ours, theirs = read(path), priors.PriorDict(filename=str(path))
    assert list(ours) == list(theirs)
    for name, prior in theirs.items():
        assert type(ours[name]) is type(prior)
        assert (ours[name].minimum, ours[name].maximum) == (prior.minimum, prior.maximum)


@pytest.mark.parametrize("method, name", [("to_file", "x.prior"), ("to_json", "x_prior.json")])
def test_what_bilby_writes(tmp_path, method, name):
    both = priors.MultivariateGaussianDist(["a", "b"], mus=[0, 1], covs=[[[1, 0.5], [0.5, 2]]])
    written = {key: priors.MultivariateGaussian(both, key) for key in "ab"} | {
        "c": priors.ConditionalUniform(above, minimum=0, maximum=1),
        "d": priors.DeltaFunction(1.5),
        "e": priors.Constraint(0, 1),
        "f0": priors.DirichletElement(0, 3, "f"),
        "g": priors.Interped(np.array([0.0, 1]), np.array([0.5, 1.5])),
    }
    getattr(priors.ConditionalPriorDict(dict(written)), method)(str(tmp_path), "x")
    found = read(tmp_path / name)
    assert list(map(repr, found.values())) == list(map(repr, written.values()))


def test_as_people_type_it(tmp_path):
    text = (
        "\ufeff# Priors\r\n\r\n  a=uniform(-1, 2*np.pi)  # radians\r\nb = 1e2\r\n"
        "c = bilby.core.prior.analytical.Gaussian(mu=1/4, sigma=2**-1, latex_label='$\\sigma$')"
    )
    found = read(tmp_path / "typed.prior", text)
    assert (found["a"].minimum, found["a"].maximum, found["b"].peak) == (-1, 2 * np.pi, 100)
    assert (found["c"].mu, found["c"].sigma) == (0.25, 0.5)


@pytest.mark.parametrize(
    "text, message",
    [
        ("My priors\na = 1", "line 1: 'My priors' is not of the form"),
        ("a = 1\na = 2", "line 2: a has a prior already"),
        ("a = Uniform(2, 1)", "line 1: cannot read the prior of a"),
        ("a = Uniform(0,\n 1)", "line 1: cannot read"),
        ("a = 0,5", r"a is \[0, 5\]"),
        ("a = Uniform(0, top)", "top is not a number"),
        ("a = 9**9**9**9", "line 1: cannot read"),
        ("# nothing", "has no priors"),
        ("a = FromFile('other.txt')", "FromFile is not a class"),
        ("a = Uniform(0, open('RAN', 'w').write('x'))", "is not a class of bilby"),
        ("a = os.mkdir('RAN')", "os.mkdir is not a class"),
        (
            '{"a": {"__prior__": true, "__module__": "os", "__name__": "mkdir", '
            '"kwargs": {"path": "RAN"}}}',
            "os.mkdir is not a class",
        ),
    ],
)
def test_bad_files_are_named_and_no_code_runs(tmp_path, monkeypatch, text, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "bad.prior", text)
    assert not (tmp_path / "RAN").exists()
