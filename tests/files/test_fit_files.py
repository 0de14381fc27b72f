import json
import os

import pytest

from bilby_memory_hier import InputError
from bilby_memory_hier.files.fit_files import (
    FORECAST_FILES,
    LISTING,
    check_outdir,
    fit_files,
    own_files,
    rewriting,
)

MEMORY_ONLY = fit_files(joint=False)


def write(folder, text, names=MEMORY_ONLY, new_fit=True):
    with rewriting(folder, names, new_fit) as drafts:
        for name in names - {LISTING}:
            (drafts / name).write_text(text)


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def test_a_new_fit_removes_the_rest_of_the_earlier_one_and_nothing_else(tmp_path):
    write(tmp_path, "first", fit_files(joint=True))
    write(tmp_path, "forecast", FORECAST_FILES, new_fit=False)
    assert own_files(tmp_path) == set(contents(tmp_path)) == fit_files(True) | FORECAST_FILES
    theirs = {"notes.txt": b"mine", "forecast.pdf": b"redrawn", "checkpoint-0.npz": b"kept"}
    for name, content in theirs.items():
        (tmp_path / name).write_bytes(content)
    write(tmp_path, "second")
    found = contents(tmp_path)
    assert set(json.loads(found.pop(LISTING))["sha256"]) == MEMORY_ONLY - {LISTING}
    assert found == dict.fromkeys(MEMORY_ONLY - {LISTING}, b"second") | theirs
    assert own_files(tmp_path) == MEMORY_ONLY


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize("name", sorted(MEMORY_ONLY))
def test_a_users_file_is_never_replaced(name, earlier, tmp_path):
    if earlier:
        write(tmp_path, "first")
    (tmp_path / name).write_text('{"label": "mine", "meta_data": {}}')
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{name}.*will not be replaced"):
        check_outdir(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("make", [os.mkdir, lambda path: path.symlink_to("elsewhere")])
def test_nor_is_a_folder_or_a_link(make, tmp_path):
    make(tmp_path / "report.html")
    with pytest.raises(InputError, match="report.html"):
        check_outdir(tmp_path)


def test_nor_is_a_file_that_appears_during_the_fit(tmp_path):
    with pytest.raises(InputError, match="report"), rewriting(tmp_path, MEMORY_ONLY, True) as new:
        (new / "report.html").write_text("ours")
        (tmp_path / "report.html").write_text("mine")
    assert contents(tmp_path) == {"report.html": b"mine"}


def test_only_the_files_that_will_be_written_are_in_the_way(tmp_path):
    for name in ("population.pdf", "forecast.json"):
        (tmp_path / name).write_text("mine")
    check_outdir(tmp_path)
    for option, name in (("joint", "population.pdf"), ("forecast", "forecast.json")):
        with pytest.raises(InputError, match=name):
            check_outdir(tmp_path, **{option: True})


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt, OSError])
def test_a_fit_that_fails_leaves_the_earlier_one_or_no_folder(error, tmp_path):
    write(tmp_path, "first")
    before = contents(tmp_path)
    for folder in (tmp_path, tmp_path / "new" / "folder"):
        with pytest.raises(error), rewriting(folder, MEMORY_ONLY, True) as drafts:
            (drafts / "summary.json").write_text("second")
            raise error
        assert contents(tmp_path) == before


def test_a_second_fit_is_refused_while_the_first_runs(tmp_path):
    with rewriting(tmp_path, MEMORY_ONLY, True) as drafts:
        (drafts / "summary.json").write_text("first")
        with pytest.raises(InputError, match="Another fit"):
            write(tmp_path, "second")
    assert (tmp_path / "summary.json").read_text() == "first"


def test_a_read_only_fit_and_a_loop_of_links_are_named(tmp_path):
    write(tmp_path, "first")
    (tmp_path / "events.pdf").chmod(0o444)
    (tmp_path / "loop").symlink_to("loop")
    for folder, message in ((tmp_path, "events.pdf is read-only"), (tmp_path / "loop", "loop of")):
        with pytest.raises(InputError, match=message):
            check_outdir(folder)
