import errno
import itertools
import os
import subprocess
import sys

import pytest

from bilby_memory_hier.files import swap

OLD = {"both": "old", "gone": "old", "theirs": "theirs"}
NEW = {"both": "new", "added": "new", "theirs": "theirs"}
CALLS = ("replace", "link", "symlink", "mkdir", "unlink", "rmdir", "fsync")

# Forked from a fresh process, which has no threads, each child is killed at one more step.
KILLER = f"""
import os, signal, sys
from pathlib import Path
from bilby_memory_hier.files import swap
for step, work in enumerate(sys.argv[1:]):
    if os.fork() == 0:
        left = iter(range(step, -1, -1))
        def dying(call):
            return lambda *a, **k: call(*a, **k) if next(left) else os.kill(os.getpid(), 9)
        for name in {CALLS}:
            setattr(os, name, dying(getattr(os, name)))
        swap.swap_in(Path(work), ["gone"])
        os._exit(0)
    print(os.wait()[1], flush=True)
"""


def prepared(folder):
    (folder / ".work").mkdir(parents=True)
    for name, text in OLD.items():
        (folder / name).write_text(text)
    (folder / "both").chmod(0o640)
    for name in ("both", "added"):
        (swap.drafts_folder(folder / ".work") / name).write_text("new")
    return folder / ".work"


def shown(work):
    return {path.name: path.read_text() for path in work.parent.iterdir() if path.is_file()}


def assert_whole(work):
    seen = shown(work)
    assert seen in (OLD, NEW)
    swap.settle(work)
    assert shown(work) == seen
    assert sorted(path.name for path in work.parent.rglob("*")) == sorted([".work", *seen])
    assert not any(path.is_symlink() for path in work.parent.iterdir())
    assert (work.parent / "both").stat().st_mode & 0o777 == 0o640
    return seen == NEW


def test_a_kill_at_any_step_leaves_all_the_old_files_or_all_the_new(tmp_path):
    works = [prepared(tmp_path / str(step)) for step in range(32)]
    run = subprocess.run([sys.executable, "-c", KILLER, *works], capture_output=True, check=True)
    statuses = run.stdout.split()
    assert (statuses[0], statuses[-1]) == (b"9", b"0")
    replaced = list(map(assert_whole, works))
    assert replaced == sorted(replaced) and 10 < sum(replaced) < 22


def test_a_full_disk_at_any_step_does_too(tmp_path):
    for step in itertools.count():
        work, count = prepared(tmp_path / str(step)), itertools.count()

        def failing(call, count=count, step=step):
            def replacement(*arguments, **keywords):
                if next(count) == step:
                    raise OSError(errno.ENOSPC, "No space left on device")
                return call(*arguments, **keywords)

            return replacement

        try:
            with pytest.MonkeyPatch.context() as patch:
                for name in CALLS:
                    patch.setattr(os, name, failing(getattr(os, name)))
                swap.swap_in(work, ["gone"])
        except OSError:
            assert_whole(work)
        else:
            assert assert_whole(work)
            if next(count) <= step:
                break
    assert step > 15


@pytest.mark.parametrize("call", ["link", "symlink"])
def test_a_file_system_without_links_gets_plain_renames(call, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    work = prepared(tmp_path)
    monkeypatch.setattr(os, call, refuse)
    swap.swap_in(work, ["gone"])
    assert assert_whole(work)
