import csv
import math

import pytest

from bilby_memory_hier import InputError, run_catalog
from bilby_memory_hier.release.event_list import fetch_entries, read_entries, save_entries
from bilby_memory_hier.release.records import find_release
from bilby_memory_hier.release.selection import select
from tests.release import simulated
from tests.release.simulated import listed

OTHER_GROUPS = [
    listed("GW190514_065416", 3, "IAS-O3a", 0.0034, 1241852074.8),
    listed("GW190916_200658", 2, "IAS-O3a", 0.048, 1252699636.9),
    listed("GW190926_050336", 2, "IAS-O3a", 0.04, 1253509434.0),
]


def as_served(row):
    texts = {"name": row["name"], "catalog": row["catalog"], "version": int(row["version"])}
    numbers = ("gps", "far", "mass_1_source", "mass_2_source", "mass_2_source_lower", "redshift")
    return texts | {key: float(row[key]) if row[key] else None for key in numbers}


@pytest.mark.parametrize("version", [1, 2])
def test_gwoscs_own_list_gives_the_69_events(real_data, server, tmp_path, version):
    path = real_data / "gwosc-event-versions.csv"
    with open(path) as file:
        server.events = [*map(as_served, csv.DictReader(file)), *OTHER_GROUPS]
    server.versions = {version}
    estimate = run_catalog("GWTC-3", tmp_path, mirror=server.url, dry_run=True).estimate
    names = [event.name for event in estimate.events]
    assert len(set(names)) == len(names) == 69
    assert {"GW190521", "GW190521_074359", "GW190828_063405", "GW190828_065509"} < set(names)
    assert {name for name, reason in estimate.left_out.items() if "lighter mass" in reason} == {
        *("GW170817", "GW190425", "GW190814", "GW190917_114630", "GW200115_042309")
    }
    for event in OTHER_GROUPS:
        assert "not below 1" in estimate.left_out[event["name"]]
    # The file as GWOSC exports it is what a user without a network is told to fetch.
    assert [
        event.name for event in select(read_entries(path), find_release("gwtc3")).events
    ] == names


def test_the_list_is_kept_as_it_came(server, tmp_path):
    entries = fetch_entries(tmp_path / "list.csv")
    save_entries(tmp_path / "list.csv", entries)
    assert repr(read_entries(tmp_path / "list.csv")) == repr(entries)
    assert math.isnan(next(each for each in entries if each.name == "GW230630_070659").redshift)


@pytest.mark.parametrize(
    ("name", "inside", "outside"),
    [
        ("GWTC-3", ["GW191109_010717"], ["GW230606_004305"]),
        ("GWTC-4", ["GW150914", "GW230606_004305"], ["GW250114_082203"]),
        ("GWTC-4.1", ["GW150914"], ["GW230606_004305", "GW250114_082203"]),
        ("GWTC-5.0", ["GW150914", "GW250114_082203"], ["GW230606_004305"]),
    ],
)
def test_each_release_goes_by_its_own_rates(server, tmp_path, name, inside, outside):
    names = {event.name for event in select(fetch_entries(tmp_path), find_release(name)).events}
    assert names >= set(inside) and names.isdisjoint(outside)


def test_the_5_percent_quantile_decides_but_for_the_lvks_two_black_holes(server, tmp_path):
    server.events = [
        listed(name, 1, "GWTC-2.1-confident", 0.1, time, 5.0) | {"mass_2_source_lower": -2.2}
        for name, time in [("GW190924_021846", 1253326744.8), ("GW190930_133541", 1253885759.2)]
    ]
    selection = select(fetch_entries(tmp_path), find_release("GWTC-3"))
    assert [event.name for event in selection.events] == ["GW190924_021846"]
    assert "5% quantile 2.8" in selection.left_out["GW190930_133541"]


def test_names_that_a_user_types(server, tmp_path):
    selection = select(fetch_entries(tmp_path), find_release("GWTC-4.0"))
    typed = ["GW190521,gw190521_074359", "GW150914_095045", "GW190521_030229", "GW191109"]
    meant = ["GW190521", "GW190521_074359", "GW150914", "GW190521", "GW191109_010717"]
    assert selection.named("--events", typed) == meant
    with pytest.raises(InputError, match="--events names GW250114_082203, which is not in"):
        selection.named("--events", ["GW250114_082203"])
    assert simulated.LEFT_OUT.keys() - selection.left_out.keys() == {simulated.LIGHT}


def test_a_user_changes_one_record(tmp_path):
    (path := tmp_path / "mine.toml").write_text('[samples."GWTC-5.0"]\nframes = 123\n')
    ours, theirs = find_release("GWTC-5.0"), find_release("GWTC-5.0", path)
    assert theirs.parts[-1].frames == [123] and theirs.parts[-1].records == ours.parts[-1].records
    assert theirs.parts[:-1] == ours.parts[:-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("records: 1", "is not TOML"),
        ("[sample.GWTC-3]\nrecords = 1", "sample is not one of"),
        ("[samples.GWTC-3]\nrecord = 1", "has no setting record"),
        ("[samples.GWTC-4.0]\nrecords = 1", "GWTC-4 has no setting 0"),
        ("[samples.GWTC-3]\nrecords = ['1']", "takes whole numbers"),
        ("[samples.mine]\nrecords = 1", "needs files, frames, runs"),
        ('[samples."../up"]\nrecords = 1', "is not a heading"),
        ("[releases.GWTC-3]\ninjections = 'O9'", "names 'O9', and does not define it"),
        ("[samples.GWTC-3]\nruns = 'O9'", "O9 is not one of the runs"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, text, message):
    (path := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        find_release("GWTC-3", path)
