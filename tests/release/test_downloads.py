"""Servers that fail, and the files of a user's."""

import os
import shutil
import time

import pytest

from bilby_memory_hier import InputError
from bilby_memory_hier.core.errors import PassingTrouble
from bilby_memory_hier.files.detector.open_data import covering_files, fetch_segment
from bilby_memory_hier.files.download import Missing
from bilby_memory_hier.release.event_list import fetch_entries
from bilby_memory_hier.release.folder import RunFolder
from bilby_memory_hier.release.store import Store, by_patterns
from bilby_memory_hier.release.zenodo import Zenodo

RECORD, NAME = 6513631, "IGWN-GWTC2p1-v2-GW190521_030229_PEDataRelease_mixed_cosmo.h5"
O4_SPAN = (1370047401.8, 1370047405.8)


@pytest.fixture
def folder(tmp_path):
    with (folder := RunFolder(tmp_path / "run")).held():
        yield folder


def fetch(folder, url, name=NAME, local=()):
    store = Store(folder, Zenodo(url), local)
    (item,) = store.locate([RECORD], by_patterns([name]), "the file")
    return store.obtain(item), store


def files_below(path):
    return sorted(str(each.relative_to(path)) for each in path.rglob("*") if each.is_file())


@pytest.mark.parametrize("link", ["self", "content"])
@pytest.mark.parametrize("faults", [[(429, 0)] * 7, [503, 502, 500], ["cut", "cut"], ["corrupt"]])
def test_passing_faults_are_outlasted(server, folder, link, faults):
    server.link = link
    server.faults.update({"/content": list(faults), f"{RECORD}$": [(429, 0), 500, "cut"]})
    path, _ = fetch(folder, f"{server.url}/api/")
    assert path.read_bytes() == server.records[RECORD][NAME].read_bytes()
    assert len(server.asked("/content")) == len(faults) + 1
    assert files_below(folder.downloads) == [NAME]


def test_the_wait_is_as_long_as_the_server_asks(server, folder, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    server.faults["/content"] = [(429, 37), (503, "Wed, 21 Oct 2015 07:28:00 GMT"), (429, 7200)]
    with pytest.raises(PassingTrouble, match="asks for a wait of 7200 s"):
        fetch(folder, server.url)
    assert waits == [37, 0]


@pytest.mark.parametrize(
    ("where", "fault", "kind", "message"),
    [
        ("/content", "corrupt", PassingTrouble, "listed checksum, md5:"),
        ("/content", "cut", PassingTrouble, "broke off"),
        ("/content", 500, PassingTrouble, "answered 500"),
        ("/content", 404, Missing, "answered 404"),
        (f"{RECORD}$", 410, Missing, f"records/{RECORD} answered 410.*--records"),
    ],
)
def test_a_lasting_fault_says_what_to_fetch(server, folder, where, fault, kind, message):
    server.faults[where] = [fault] * 20
    with pytest.raises(kind, match=f"{message}.*by hand and put it in {folder.downloads}"):
        fetch(folder, server.url)
    assert not files_below(folder.downloads)


def test_no_network_is_not_waited_for(folder, monkeypatch):
    monkeypatch.delattr(time, "sleep")
    closed = os.environ["GWOSC_SERVER_URL"]
    with pytest.raises(PassingTrouble, match=f"cannot be reached.* {closed}/records/{RECORD} by"):
        fetch(folder, closed)
    with pytest.raises(PassingTrouble, match=f"format=csv by hand as {folder.event_list}"):
        fetch_entries(folder.event_list)


@pytest.mark.parametrize("version", [1, 2])
def test_the_event_list_outlasts_faults(server, release, version):
    server.versions = {version}
    server.faults["allevents" if version == 1 else "event-versions"] = [(429, 0), 502, "cut"]
    assert len(fetch_entries("unused")) == len(release.events)


@pytest.mark.parametrize("key", ["../../{}", "{tmp}/{}", "..\\..\\{}"])
def test_no_name_from_a_server_leads_out_of_the_folder(server, folder, tmp_path, key):
    source = server.records[RECORD].pop(NAME)
    server.records[RECORD] |= {key.format(NAME, tmp=tmp_path): source, "..": source, "a/": source}
    path, _ = fetch(folder, server.url)
    assert path == folder.downloads / NAME
    assert not [name for name in files_below(tmp_path) if not name.startswith("run/")]
    assert not Zenodo(server.url).items(RECORD).keys() & {"..", ""}


def test_a_mirror_may_repeat_zenodos_own_links(server, monkeypatch):
    mirror = server.url
    monkeypatch.setattr(server, "url", "https://zenodo.org")
    assert Zenodo(mirror).items(RECORD)[NAME].url.startswith(f"{mirror}/api/records/")


def test_a_users_file_is_checked_and_never_deleted(server, folder, tmp_path, caplog):
    (mine := tmp_path / "mine" / "o3").mkdir(parents=True)
    folder.downloads.mkdir()
    for place in (mine, folder.downloads):
        shutil.copy(server.records[RECORD][NAME], place / NAME)
        path, store = fetch(folder, server.url, local=[mine.parent])
        store.drop([NAME])
        assert path == place / NAME and path.exists() and not server.asked("/content")
    for place in (mine, folder.downloads):
        (place / NAME).write_bytes(b"edited")
    with pytest.raises(InputError, match="does not have its record's checksum.*Move it away"):
        fetch(folder, server.url)
    path.unlink()
    path, store = fetch(folder, server.url, local=[mine])
    assert f"{mine / NAME} does not have its record's checksum" in caplog.text
    store.drop([NAME])
    assert not path.exists() and (mine / NAME).read_bytes() == b"edited"


def test_a_download_is_made_once_unless_it_is_damaged(server, folder):
    path, _ = fetch(folder, server.url)
    server.requests.clear()
    assert fetch(folder, server.url)[0] == path and not server.requests
    path.write_bytes(b"damaged")
    assert fetch(folder, server.url)[0].read_bytes() == server.records[RECORD][NAME].read_bytes()


def test_a_runs_strain_is_checked_against_gwoscs_list(server, tmp_path):
    server.faults[r"-4\.hdf5"] = ["corrupt"] * 2
    with pytest.raises(PassingTrouble, match="no open L1 strain.*listed checksum"):
        fetch_segment(tmp_path, "L1", O4_SPAN, 4096)
    server.faults[r"-4\.hdf5"] = [(429, 0), "cut"]
    path = fetch_segment(tmp_path, "L1", O4_SPAN, 4096)
    assert files_below(tmp_path) == [path.name]
    with pytest.raises(Missing, match="no open L1 strain at 16384 Hz .* has none"):
        fetch_segment(tmp_path, "L1", O4_SPAN, 16384)


def test_gwpy_reads_the_same_strain_from_the_stand_in(server, tmp_path):
    from gwpy.timeseries import TimeSeries

    ours = TimeSeries.read(fetch_segment(tmp_path, "L1", O4_SPAN, 4096), format="hdf5.gwosc")
    theirs = TimeSeries.fetch_open_data("L1", *ours.span, host=server.url, cache=False)
    assert ours.span == theirs.span and (ours.value == theirs.value).all()


def test_the_fewest_seconds_that_cover_a_span():
    short, long = "a/H-H1_A-1000000090-32.hdf5", "a/H-H1_A-1000000000-4096.hdf5"
    after = "H-H1_B-1000004096-4096.gwf"
    names = [long, short, "H-H1_B-1000000000-4096.gwf", after, "L-L1_A-1000000090-16.hdf5"]
    assert covering_files(names, "H1", (1000000100, 1000000104)) == [short]
    assert covering_files(names[:2], "H1", (1000000120, 1000000124)) == [long]
    assert covering_files(names, "H1", (1000004094, 1000004098)) == [names[2], after]
    assert covering_files(names, "H1", (1000008190, 1000008194)) == []
