import os

import pytest

from bilby_memory_hier.files import download
from bilby_memory_hier.files.detector import open_data
from bilby_memory_hier.report import catalog_run
from tests.conftest import DATA
from tests.release.services import Services
from tests.release.simulated import SimulatedRelease


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """It has an event of a surrogate model where that model's data are at hand."""
    surrogate = DATA / "surrogate" / "NRSur7dq2.h5"
    is_there = surrogate.exists() or os.environ.get("BILBY_MEMORY_REQUIRE_DATA")
    return SimulatedRelease(tmp_path_factory.mktemp("release"), surrogate if is_there else None)


def point_at(server, patch):
    from gwosc.api import v1, v2

    patch.setenv("GWOSC_SERVER_URL", server.url)
    patch.delenv("LAL_DATA_PATH", raising=False)
    patch.setattr(download, "_FIRST_WAIT_SECONDS", 0.001)
    # A port may come round again.
    for cache in (v1.JSON_CACHE, v2.JSON_CACHE):
        cache.clear()
    open_data._checksums.cache_clear()


@pytest.fixture
def server(release, monkeypatch):
    with Services(*release.served) as services:
        point_at(services, monkeypatch)
        yield services


@pytest.fixture
def fitted(monkeypatch):
    """Stops a run where the fit would begin, and keeps the catalog that the fit would get."""
    catalogs = []

    def stop(found, *_, **__):
        catalogs.append(found)
        raise KeyboardInterrupt

    monkeypatch.setattr(catalog_run, "write_fit", stop)
    return catalogs
