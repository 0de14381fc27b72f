import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from bilby_memory_hier import InputError
from bilby_memory_hier.files.detector.dump import read_dump


class Site:
    def __init__(self, **fields):
        vars(self).update(fields)


class LeavesAMark:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_arrays_come_back_and_nothing_is_run(tmp_path, protocol):
    values = np.asfortranarray(np.arange(6).reshape(2, 3) + 1j)
    site = Site(name="H1", strain_data=values, rate=np.float64(2), mark=LeavesAMark(tmp_path / "x"))
    content = pickle.dumps(Site(interferometers=[site]), protocol)
    (path := tmp_path / "dump.pickle").write_bytes(content)
    fields = read_dump(path)["H1"].fields
    np.testing.assert_array_equal(fields["strain_data"], values)
    assert fields["rate"] == 2 and not (tmp_path / "x").exists()
    pickle.loads(content)
    assert (tmp_path / "x").exists()


@pytest.mark.parametrize(
    "content", [b"", b"text", pickle.dumps({}), pickle.dumps(SimpleNamespace())]
)
def test_anything_else_is_refused(tmp_path, content):
    (path := tmp_path / "dump.pickle").write_bytes(content)
    with pytest.raises(InputError, match="data dump"):
        read_dump(path)
