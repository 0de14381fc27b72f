import numpy as np
import pytest

from bilby_memory_hier import InputError
from bilby_memory_hier.files.detector.psd import read_psd


@pytest.mark.parametrize(
    "text",
    [
        "20.0 2.5e-46\n20.25 1.5e-46\n",
        "\ufeff20.0,2.5e-46\r\n20.25, 1.5e-46\r\n\r\n",
        "Run 3, 2015\n\nFrequency (Hz);PSD\n20,0;2,5E-46\n;\n20,25;1,5E-46",
        '# f psd\n"20.0","2.5D-46",\n20.25,1.5e-46  # a note\n',
        "% f psd\n20.0 2.5D-46\n20.25\t1.5e-46  % a note\n",
        "20\t2,5e-46\n20,250\t1,5e-46\n",
        "psd | f\n1.5e-46 | 20.25\n2.5e-46 | 20\n",
    ],
)
def test_a_psd_as_people_save_it(tmp_path, text):
    (tmp_path / "psd").write_bytes(text.encode())
    np.testing.assert_array_equal(read_psd(tmp_path / "psd"), [[20, 2.5e-46], [20.25, 1.5e-46]])


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "is empty"),
        ("f psd\n20\n21", "has no table"),
        ("20 1e-46\n21\n22 1e-46", "line 2 has 1 values"),
        ("20,1e-46\n21,\n22,1e-46", "line 2 lacks a number"),
        ("20,n/a\n21,1e-46\n22,1e-46", "line 1 lacks a number"),
        ("n/a,1e-46\n21,1e-46\n22,1e-46", "line 1 lacks a number"),
        ("1 20 1e-46\n2 21 1e-46", "line 1 has 3 values"),
        ("20 1e-23\n21 1e-23", "amplitude spectral density"),
        ("20 0.000\n21 0.000", "no positive values"),
        ("20 1e-46\nnan 1e-46\n21 1e-46", "not a finite number"),
    ],
)
def test_a_bad_psd_is_named(tmp_path, text, message):
    (tmp_path / "psd").write_text(text)
    with pytest.raises(InputError, match=message):
        read_psd(tmp_path / "psd")
