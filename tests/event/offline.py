import socket

import pytest


@pytest.fixture(scope="session", autouse=True)
def offline(tmp_path_factory):
    """Point open data at a closed loopback port, and its cache at an empty folder."""
    with socket.socket() as closed, pytest.MonkeyPatch.context() as patch:
        closed.bind(("127.0.0.1", 0))
        patch.setenv("GWOSC_SERVER_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("no_proxy", "127.0.0.1")
        yield
