import gc
import os
import shutil
from importlib.metadata import distributions
from pathlib import Path

import pytest

from tests.event.offline import offline  # noqa: F401

# The suite runs one process a core.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

# XLA's simpler code generator compiles the tests' many small fits a third faster. XLA aborts on a
# flag that it does not know, so this is only for the release that is known to have it.
if any(each.version.startswith("0.10.") for each in distributions(name="jaxlib")):
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")
# With JAX, bilby and LAL all imported, each full collection walks a million objects.
gc.set_threshold(50_000)

DATA = Path(os.environ.get("BILBY_MEMORY_DATA", Path(__file__).parents[2] / "shared" / "data"))


def seed_shared_generators():
    """So that no test's draws depend on the run, or on the tests that came before it."""
    import bilby
    import numpy

    bilby.core.utils.random.seed(0)
    numpy.random.seed(0)


# Before a test's fixtures, and again after them, since a shared one is built only once.
pytest_runtest_setup = pytest_runtest_call = pytest.hookimpl(tryfirst=True)(seed_shared_generators)


@pytest.fixture(scope="session")
def real_data():
    """The read-only folder of real strain and results."""
    if not DATA.is_dir():
        message = f"the real data are not at {DATA}; set BILBY_MEMORY_DATA"
        (pytest.fail if os.environ.get("BILBY_MEMORY_REQUIRE_DATA") else pytest.skip)(message)
    return DATA


@pytest.fixture(scope="session")
def surrogate(real_data):
    """Lets LAL find NRSur7dq2's data."""
    folders = [os.environ.get("LAL_DATA_PATH"), str(real_data / "surrogate")]
    os.environ["LAL_DATA_PATH"] = os.pathsep.join(filter(None, folders))


@pytest.fixture
def gw150914(real_data, tmp_path):
    """A writable copy of the GW150914 run."""
    folder = tmp_path / "GW150914"
    shutil.copytree(real_data / "GW150914", folder, copy_function=shutil.copyfile)
    for path in [folder, *folder.rglob("*/")]:
        path.chmod(0o755)
    return folder
