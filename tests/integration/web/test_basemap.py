import pytest
from playwright.sync_api import expect

import sitekg
from tests.support.basemap import STREET_NAME, make_coastal_town
from tests.support.browser import create_context, get_url_parameters, wait_until_drawn
from tests.support.cities import make_city
from tests.support.extracts import build_town
from tests.support.processes import run_server
from tests.support.streets import to_degrees

TOKEN = "basemap-token"
# The page keeps its map private, so this records the instance that adds a control.
EXPOSE_MAP = """
document.addEventListener("load", () => {
  if (!window.maplibregl || window.addControl) return;
  window.addControl = maplibregl.Map.prototype.addControl;
  maplibregl.Map.prototype.addControl = function (...args) {
    window.testMap = this;
    return addControl.apply(this, args);
  };
}, true);
"""
LIST_FEATURES = """(point) => testMap
  .queryRenderedFeatures(point && testMap.project(point))
  .filter((feature) => feature.source === "basemap")
  .map((feature) => feature.properties.name ?? feature.sourceLayer)"""


@pytest.fixture(scope="module")
def town_url(tmp_path_factory):
    """The server needs a token, which the workers that request tiles must send too."""
    store = sitekg.Store(tmp_path_factory.mktemp("basemap") / "store")
    build_town(store, make_coastal_town())
    store.put_city(make_city([("A", 0), ("B", 1)], name="Plain"))
    with run_server(store, SITEKG_TOKEN=TOKEN) as client:
        yield client.base_url


@pytest.fixture
def page(browser_context):
    credentials = {"username": "user", "password": TOKEN}
    context = create_context(browser_context.browser, http_credentials=credentials)
    page, errors = context.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    context.close()
    assert errors == []


def test_basemap_is_drawn_with_names_and_removed_with_its_city(page, town_url):
    page.add_init_script(EXPOSE_MAP)
    page.goto(f"{town_url}/?city=town")
    wait_until_drawn(page)
    page.evaluate("center => void testMap.jumpTo({center, zoom: 14})", [0.0045, 0.0045])
    for name in (STREET_NAME, "Quayside"):
        page.wait_for_function(
            f"name => testMap.loaded() && ({LIST_FEATURES})().includes(name)", arg=name
        )
    for point, is_water in (((1200, 500), True), ((900, 400), False)):
        kinds = page.evaluate(LIST_FEATURES, to_degrees(point)[0].tolist())
        assert ("water" in kinds) == is_water
    credit = page.get_by_role("link", name="OpenStreetMap contributors")
    expect(credit).to_be_visible()
    expect(page.locator(".district-label")).to_have_count(0)

    page.locator("#city").select_option("plain")
    expect(credit).to_be_hidden()
    assert page.evaluate(LIST_FEATURES) == []


def test_pasted_addresses_are_scored_and_an_ambiguous_one_is_reported(page, town_url):
    rows = "Name\tAddress\nThe offer\t1 N Oak St\nUnclear\t3 N Oak St"
    page.goto(str(town_url.copy_with(params={"city": "town", "brand": "Nook", "sites": rows})))
    expect(page.locator("#candidates").get_by_role("alert")).to_contain_text("Line 3")
    page.get_by_role("button", name="A · The offer").click()
    expect(page.locator("#detail h2").first).to_have_text("The offer")
    expect(page.get_by_role("button", name="Add to candidates")).to_have_count(0)
    lat, lon = get_url_parameters(page)["point"].split(",")
    assert [float(lon), float(lat)] == pytest.approx(to_degrees((240, 240))[0], abs=1e-5)
