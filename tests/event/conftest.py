import pytest

from tests.event import builders
from tests.event.offline import offline  # noqa: F401


@pytest.fixture(scope="session")
def run():
    return builders.Run.of()


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return builders.write_data(tmp_path_factory.mktemp("data"))


@pytest.fixture
def result(run, tmp_path):
    return run.save(tmp_path / "result.hdf5")
