import errno
import os
import socket
import subprocess
import sys

import pytest

from bilby_memory_hier import InputError
from bilby_memory_hier.files.locks import locked_folder


def test_a_folder_is_held_by_one_run_or_by_the_jobs_that_share_it(tmp_path):
    work = tmp_path / "work"
    with locked_folder(work, "busy"):
        for shared in (False, True):
            with pytest.raises(InputError, match="busy"), locked_folder(work, "busy", shared):
                pass
    assert not work.exists()
    with locked_folder(work, "busy", True), locked_folder(work, "busy", True):
        assert work.is_dir()
        with pytest.raises(InputError, match="busy"), locked_folder(work, "busy"):
            pass


def test_without_flock_a_live_run_is_respected_and_a_dead_one_is_not(tmp_path, monkeypatch):
    def no_flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", no_flock)
    work, host = tmp_path / "work", socket.gethostname()
    ended = subprocess.Popen([sys.executable, "-S", "-c", ""])
    ended.wait()
    work.mkdir()
    for name in (f"held-by-{os.getppid()}-on-{host}", f"held-by-{ended.pid}-on-elsewhere"):
        (work / name).touch()
        with pytest.raises(InputError, match=f"delete .*{name}"), locked_folder(work, "busy"):
            pass
        (work / name).unlink()
    (work / f"held-by-{ended.pid}-on-{host}").touch()
    with locked_folder(work, "busy"):
        assert [path.name for path in work.glob("held*")] == [f"held-by-{os.getpid()}-on-{host}"]
    assert not work.exists()
