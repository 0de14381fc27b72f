import os

import pytest

from bilby_memory_hier import InputError
from bilby_memory_hier.files.atomic import remove_drafts, replacing


def test_the_file_changes_only_when_the_block_succeeds(tmp_path):
    (path := tmp_path / "a[1].json").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and os.listdir(tmp_path) == [path.name]
    with replacing(path) as draft:
        draft.write_text("new")
        assert path.read_text() == "old" and draft.suffix == ".json"
    assert path.read_text() == "new"
    draft.write_text("left by a killed run")
    remove_drafts(path)
    assert os.listdir(tmp_path) == [path.name]


def test_what_cannot_be_written_is_named(tmp_path):
    (tmp_path / "shut").mkdir(mode=0o555)
    for name, message in [("shut/a", "read-only"), ("no/a", "does not exist"), ("shut", "folder")]:
        with pytest.raises(InputError, match=message), replacing(tmp_path / name):
            pass
