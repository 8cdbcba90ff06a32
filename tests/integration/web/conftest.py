import shutil

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import sitekg
from tests.support.browser import CHROMIUM, TIMEOUT_MS, create_context, launch_chromium
from tests.support.cities import make_city
from tests.support.processes import run_server

expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="module")
def browser_context():
    """One context per module, so that its pages share the cached scripts."""
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    with launch_chromium() as browser:
        yield create_context(browser, viewport={"width": 1100, "height": 600})


@pytest.fixture
def page(browser_context):
    """A page that must raise no error and send no request to another host."""
    page, errors = browser_context.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    local = ("http://127.0.0.1", "blob:", "data:", "file:")
    page.on("request", lambda request: request.url.startswith(local) or errors.append(request.url))
    yield page
    page.close()
    assert errors == []


@pytest.fixture(scope="session")
def markup_name():
    return '=1+1<img src=x onerror="document.title=1">'


@pytest.fixture(scope="session")
def two_city_store(sample_store, markup_name, tmp_path_factory):
    """Sampleton, trained, and a city with markup in its name and in a brand's.

    That city also has the user's chain Ours, with sales.
    """
    path = tmp_path_factory.mktemp("web") / "store"
    shutil.copytree(sample_store.path, path, symlinks=True)
    store = sitekg.Store(path)
    store.put_city(make_city([(markup_name, 0), (markup_name, 1), ("B", 2)], 4, name="<i>Town"))
    lon, lat = np.random.default_rng(0).uniform(0.001, (0.019, 0.009), (40, 2)).T
    stores = pl.DataFrame({"lat": lat, "lon": lon, "sales": (1e6 * lon).round()})
    sitekg.add_stores(store, "<i>town", stores, "Ours", "Book Shop", name="ours")
    return store


@pytest.fixture(scope="session")
def web_server(two_city_store):
    with run_server(two_city_store) as client:
        yield client


@pytest.fixture(scope="session")
def report_url(web_server):
    parameters = {"brand": "Blue Heron Coffee", "stores": 6}
    return str(web_server.base_url.join("/v1/cities/sampleton/report").copy_with(params=parameters))
