import tracemalloc

import numpy as np
import pandas as pd
import pytest

from bilby_memory_hier.core.errors import InputError
from bilby_memory_hier.files import tables
from bilby_memory_hier.files.detector.psd import read_psd
from bilby_memory_hier.files.tables import Table

VALUES = [[1.5, -2.25], [1234.5, 0.004]]


def read(tmp_path, text):
    path = tmp_path / "table.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return Table(path, ["mass_1"], "Advice.").read(["mass_1", "spin"])


@pytest.mark.parametrize(
    "text",
    [
        "mass_1,spin\n1.5,-2.25\n1234.5,4e-3\n",
        "\ufeffmass_1,spin\r\n1.5,-2.25\r\n1234.5,4e-3",
        "mass_1;spin\r1,5;-2,25\r1234,5;0,004\r",
        "mass_1\tspin\t\n1.5\t-2.25\t\n\n1234.5\t4E-3\t\n",
        "# mass_1 spin\n  1.5    -2.25 # first\n1234.5\t0.004\n",
        'sep=,\n"Mass 1", "SPIN"\n"1.5", "-2.25"\n1234.5, 0.004\n',
        "Samples of mass_1 and spin\n\nmass_1,spin\n1.5,\N{MINUS SIGN}2.25\n# note\n1234.5,.004\n",
        'note,spin,mass_1\n"a, b",-2.25,1.5\nc,0.004,1234.5\n',
        " mass_1 spin\n0 1.5 -2.25\n1 1234.5 0.004\n",
    ],
)
def test_every_spelling_gives_the_same_numbers(tmp_path, text):
    assert read(tmp_path, text).to_numpy().tolist() == VALUES


@pytest.mark.parametrize("separator", [",", " ", "\t", ";"])
def test_what_pandas_writes_comes_back_with_its_gaps(tmp_path, separator):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(50, 3)), columns=["mass_1", "other", "spin"])
    frame.iloc[1:] = frame.iloc[1:].mask(rng.random((49, 3)) < 0.2)
    text = frame.to_csv(sep=separator, index=False)
    np.testing.assert_allclose(read(tmp_path, text), frame[["mass_1", "spin"]], rtol=1e-14)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n \n", "is empty"),
        ("mass_1,spin\n", "no header line with a column mass_1 and rows below it. Advice"),
        ("mass_1,spin\n1,2\n3\n", "line 3 has 1 values"),
        ("mass_1,spin\n1,5,2,25\n", "line 2 has 4 values"),
        ("mass_1,spin\n1,2\n#DIV/0!,2\n", "line 3: mass_1 is '#DIV/0!'"),
        ("mass_1;spin\n1,234;2\n", "line 2: mass_1 is '1,234'"),
        ("mass_1,spin,Spin\n1,2,3\n", "two columns named spin"),
        ("mass_1,spin\n1,2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_broken_or_ambiguous_table_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "Run \xe9\nmass_1,spin\n20.125,2.5e-46 # note\n\n20.25,1.5D-46\n",
        "mass_1;spin\n20,125;2,5e-46\n20,250;1,5e-46\n",
        '% mass_1 spin\n 20.125   "2.5e-46"\n20.25\t1.5e-46 % note\n',
    ],
)
def test_a_psd_and_samples_are_read_alike(tmp_path, text):
    samples = read(tmp_path, text.encode("latin-1"))
    for values in (samples, read_psd(tmp_path / "table.csv")):
        np.testing.assert_allclose(values, [[20.125, 2.5e-46], [20.25, 1.5e-46]], rtol=1e-15)


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}])
def test_a_table_takes_little_more_memory_than_its_size(tmp_path, monkeypatch, style):
    monkeypatch.setattr(tables, "_TEXT_ROWS_AT_ONCE", 1000)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20_001, 6))).add_prefix("x")
    frame.to_csv(path := tmp_path / "table.csv", index=False, **style)
    tracemalloc.start()
    values = Table(path, ["x0"], "").read(["x3", "x0"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(values, frame[["x3", "x0"]], rtol=1e-10)
    assert values.index.tolist() == list(range(2, 20_003))
    assert peak < 2.5 * path.stat().st_size
