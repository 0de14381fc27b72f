import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from gwpy.timeseries import TimeSeries, TimeSeriesDict

from bilby_memory_hier import InputError
from bilby_memory_hier.event.reweight import reweight_file
from bilby_memory_hier.files.detector.strain import Strain, read_strain, write_gwosc_hdf5
from tests.event import builders
from tests.event.builders import GPS, RATE
from tests.event.conftest import data, offline, result, run  # noqa: F401

# ruff: noqa: F811

SPAN = (GPS + 3.5, GPS + 7.5)
VALUES = np.random.default_rng(0).normal(size=16 * 64)
CLEANED = "H1:GDS-CALIB_STRAIN_CLEAN_BAYESWAVE_S00"


def write_frame(path, channels, start=GPS, rate=64):
    series = {
        name: TimeSeries(values, t0=start, sample_rate=rate, name=name, channel=name)
        for name, values in channels.items()
    }
    TimeSeriesDict(series).write(str(path))
    return path


def assert_span(strain, values=VALUES):
    assert (strain.start, strain.rate) == (GPS + 3, 64)
    np.testing.assert_array_equal(strain.values, values[3 * 64 : 8 * 64])


def test_a_frames_channel_is_never_guessed_wrongly(tmp_path):
    open_frame = {"H1:GWOSC-4KHZ_R1_STRAIN": VALUES, "H1:GWOSC-4KHZ_R1_DQMASK": 0 * VALUES}
    paths = [write_frame(tmp_path / "open.gwf", open_frame)]
    assert_span(read_strain(paths, "H1", SPAN, "H1:GDS-CALIB_STRAIN"))
    for arguments in ((CLEANED,), ("H1:TYPO", True)):
        with pytest.raises(InputError, match=f"has no channel {arguments[0]}"):
            read_strain(paths, "H1", SPAN, *arguments)
    paths = [write_frame(tmp_path / "both.gwf", {"H1:GDS-CALIB_STRAIN": VALUES, CLEANED: -VALUES})]
    assert_span(read_strain(paths, "H1", SPAN, CLEANED), -VALUES)
    with pytest.raises(InputError, match="--channel H1=NAME"):
        read_strain(paths, "H1", SPAN)


def test_frames_are_joined_but_not_across_a_gap(tmp_path):
    paths = [
        write_frame(tmp_path / f"{n}.gwf", {CLEANED: VALUES[128 * n : 128 * (n + 1)]}, GPS + 2 * n)
        for n in range(5)
    ]
    assert_span(read_strain(paths, "H1", SPAN))
    with pytest.raises(InputError, match="does not cover"):
        read_strain(paths[:2] + paths[3:], "H1", SPAN)


@pytest.mark.parametrize("name", ["a.hdf5", "a.txt"])
def test_gwpys_own_formats(tmp_path, name):
    TimeSeries(VALUES, t0=GPS, sample_rate=64, name="strain").write(str(tmp_path / name))
    assert_span(read_strain([tmp_path / name], "H1", SPAN))


def test_a_result_from_frames(run, result, data, tmp_path):
    strain = {}
    for name in builders.NAMES:
        values = builders.raw_strain(name).values
        channels = {f"{name}:RIGHT": values, f"{name}:WRONG": -values}
        strain[name] = write_frame(tmp_path / f"{name}.gwf", channels, rate=RATE)
    reweight_file(result, strain=strain, psd=data["psd"], channel={"H1": "RIGHT", "L1": "L1:RIGHT"})
    builders.assert_columns(result, run.expected)


def test_a_gap_of_nan_is_named(result, data, tmp_path):
    values = builders.raw_strain("L1").values.copy()
    values[21 * RATE] = np.nan
    write_gwosc_hdf5(tmp_path / "L1.hdf5", "L1", Strain(values, GPS, RATE))
    with pytest.raises(InputError, match="L1 strain has a gap"):
        reweight_file(result, psd=data["psd"], strain=data["strain"] | {"L1": tmp_path / "L1.hdf5"})


@pytest.fixture
def archive(data, monkeypatch, tmp_path):
    """A server on loopback that answers as GWOSC's API does, for one observing run."""
    files = {path.name: path for path in data["strain"].values()}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            route, _, query = self.path.partition("?")
            results = []
            if route == "/api/v2/runs":
                span = {"gps_start": GPS, "gps_end": GPS + 32}
                results = [{"name": "O2", "detectors": server.detectors, **span}]
            elif route == "/api/v2/runs/O2/strain-files":
                results = [{"hdf5_url": f"{url}/{n}"} for n in files if f"={n[2:4]}&" in query]
            page = json.dumps({"results": results, "num_pages": 1, "next": None}).encode()
            body = files[route[1:]].read_bytes() if route[1:] in files else page
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.detectors = [], ["H1", "L1"]
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("GWOSC_SERVER_URL", url)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_open_data_are_fetched_once(run, result, data, archive):
    reweight_file(result, psd=data["psd"])
    builders.assert_columns(result, run.expected)
    assert sum(request.endswith(".hdf5") for request in archive.requests) == 2
    archive.requests.clear()
    reweight_file(result, psd=data["psd"], overwrite=True)
    assert not archive.requests


def test_a_time_with_no_open_data_is_named(result, data, archive):
    archive.detectors = ["H1"]
    with pytest.raises(InputError, match="no open L1 strain .* has none"):
        reweight_file(result, psd=data["psd"])
