import os
from pathlib import Path

import hypothesis
import pytest
from hypothesis.internal.conjecture import providers

import sitekg
from kg_build.sources.sample import generate_sample_town
from tests.support.processes import run_server

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=int(os.environ.get("SITEKG_EXAMPLES", 40)),
    database=None,
)
hypothesis.settings.load_profile("seeded")
# Hypothesis also draws constants from the source of every imported module. That would make a test's
# examples depend on which tests its worker ran before.
providers._get_local_constants = lambda: providers._local_constants


def pytest_collection_modifyitems(items):
    """Mark each test with the name of its directory under `tests/`."""
    for item in items:
        item.add_marker(item.path.relative_to(Path(__file__).parent).parts[0])


@pytest.fixture(scope="session", autouse=True)
def isolated_directories(tmp_path_factory):
    """Keeps tests out of the user's own store and caches."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("SITEKG_STORE", "SITEKG_CACHE", "PYSTOW_HOME"):
            patch.setenv(name, str(tmp_path_factory.mktemp(name.lower())))
        yield


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("SITEKG_DATA"):
        pytest.skip("needs real data: set SITEKG_DATA")
    return Path(os.environ["SITEKG_DATA"])


@pytest.fixture
def store(tmp_path):
    return sitekg.Store(tmp_path / "store")


@pytest.fixture(scope="session")
def sample():
    return generate_sample_town()


@pytest.fixture(scope="session")
def sample_store(tmp_path_factory):
    """Sampleton, trained. Tests only read it."""
    store = sitekg.Store(tmp_path_factory.mktemp("sample"))
    sitekg.import_sample(store)
    sitekg.train(store, "sampleton")
    return store


@pytest.fixture(scope="session")
def server(sample_store):
    with run_server(sample_store) as client:
        yield client


@pytest.fixture(scope="session")
def real_store(data, tmp_path_factory):
    """The four OpenSiteRec cities."""
    store = sitekg.Store(tmp_path_factory.mktemp("real"))
    for city in ("chicago", "nyc", "singapore", "tokyo"):
        sitekg.import_opensiterec(store, city, data / "opensiterec")
    return store
