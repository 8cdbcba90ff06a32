"""The web page, in Chromium."""

import csv
import os
import re
from itertools import combinations
from pathlib import Path

import pytest
import shapely
from playwright.sync_api import expect

import sitekg
from kg_models.explanation.phrases import format_region_name
from tests.support.browser import (
    AXE_SCRIPT,
    create_context,
    defer_requests,
    get_url_parameters,
    list_serious_violations,
    wait_for_route,
    wait_until_drawn,
)
from tests.support.processes import run_mock_server, run_server

BRAND = "Blue Heron Coffee"
PHONE_VIEWPORT = {"width": 390, "height": 700}
OTHER_CITY = "<i>town"


@pytest.fixture
def open_page(page, web_server):
    def open_url(**state):
        page.goto(str(web_server.base_url.copy_with(params={"city": "sampleton"} | state)))

    return open_url


def list_region_ids(page):
    return page.locator("#ranking .ranked button").evaluate_all("b => b.map(e => e.dataset.id)")


def test_ranking_by_keyboard_is_explained_and_restored_from_url(page, open_page, sample_store):
    best = sitekg.recommend(sample_store, "sampleton", BRAND).regions
    open_page()
    page.get_by_label("Brand or category").fill("blue heron coffee")
    page.keyboard.press("Enter")
    expect(page.locator(".pin")).to_have_count(20)
    expect(page.locator("#ranking .ranked button")).to_have_count(20)
    assert list_region_ids(page) == [region.region_id for region in best]
    page.locator(".ranked button").first.press("Enter")
    expect(page.locator("#detail")).to_be_focused()
    expect(page.locator("#detail")).to_contain_text(best[0].reasons[0].text)
    page.keyboard.press("Escape")
    expect(page.locator(".ranked button").first).to_be_focused()
    page.go_forward()
    page.reload()
    expect(page.locator("#detail h2")).to_have_text(best[0].region)
    expect(page.locator("footer")).to_contain_text("Made-up data")


def test_map_click_opens_region_and_districts_are_named(page, open_page):
    open_page()
    wait_until_drawn(page)
    expect(page.locator(".district-label:visible", has_text="Harbour")).to_have_count(1)
    box = page.locator("#map").bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2 + 8, box["y"] + box["height"] / 2 - 8)
    expect(page.locator("#detail h2")).to_have_text("Block I9")


def test_constraints_set_before_the_brand_apply_to_plan_and_download(page, open_page, sample_store):
    open_page()
    page.get_by_text("Constraints, plan").click()
    page.get_by_label("Plan this many").fill("3")
    page.get_by_label("Business area").select_option("Campus")
    brand = page.locator(".ranked b").first.inner_text()
    page.locator(".ranked button").first.click()
    expect(page.locator("#ranking h2")).to_have_text(f"A plan for {brand}")
    expected = sitekg.plan(sample_store, "sampleton", brand, 3, limits=sitekg.Limits(area="Campus"))
    assert list_region_ids(page) == [region.region_id for region in expected.regions]
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    slug = "-".join(re.findall(r"\w+", brand.lower()))
    assert download.value.suggested_filename == f"{slug}-sampleton-campus-plan-3.csv"
    rows = csv.DictReader(Path(download.value.path()).read_text(encoding="utf-8-sig").splitlines())
    assert [float(row["from_own"]) for row in rows] == [
        region.from_own for region in expected.regions
    ]


def test_apply_keeps_linked_area_and_plan_includes_existing_regions(page, open_page, sample):
    open_page(brand=BRAND, area="old town", stores=100)
    expect(page.locator("#ranking h2")).to_be_visible()
    own_ids = set(sample.pois.filter(brand=BRAND)["region"])
    assert not own_ids & set(list_region_ids(page))
    page.get_by_label("Also rank regions").check()
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#ranking h2")).to_be_visible()
    assert get_url_parameters(page)["area"] == "Old Town"
    assert own_ids & set(list_region_ids(page))


def test_drawn_polygon_limits_the_ranking(page, open_page, sample_store):
    open_page(brand=BRAND)
    wait_until_drawn(page)
    page.get_by_text("Constraints, plan").click()
    page.get_by_role("button", name="Draw it").click()
    for x, y in ((200, 100), (450, 100), (330, 330)):
        page.locator("#map canvas").dispatch_event("mousedown", {"clientX": 400 + x, "clientY": y})
        page.locator("#map canvas").dispatch_event("click", {"clientX": 400 + x, "clientY": y})
    page.get_by_role("button", name="Finish").click()
    expect(page.locator("#ranking h2")).to_be_visible()
    polygon = get_url_parameters(page)["polygon"]
    assert len(shapely.from_wkt(polygon).exterior.coords) == 4
    limits = sitekg.Limits(polygon=polygon)
    expected = sitekg.recommend(sample_store, "sampleton", BRAND, limits=limits).regions
    assert list_region_ids(page) == [region.region_id for region in expected] != []


def test_candidates_pasted_with_a_bad_row_keep_the_other_rows(page, open_page):
    rows = "Name\tLon\tLat\nThe offer\t-29,982\t10,046\nBroken\tn/a\t\nMain St, 4\t-29.952\t10.048"
    open_page(brand=BRAND, sites=rows)
    expect(page.locator("#candidates tr", has_text="The offer")).to_contain_text("Block E12")
    expect(page.locator("#candidates").get_by_role("alert")).to_contain_text("Line 3")
    expect(page.locator(".pin.site")).to_have_count(2)
    page.locator("#candidates").get_by_role("button", name="Main St, 4").click()
    expect(page.locator("#detail h2").first).to_have_text("Main St, 4")


def test_point_shows_score_and_catchment_and_opens_a_draggable_store(page, open_page, sample_store):
    open_page(brand=BRAND, point="10.046,-29.982")
    (site,) = sitekg.score_sites(sample_store, "sampleton", BRAND, [("A", -29.982, 10.046)]).sites
    expect(page.locator("#detail")).to_contain_text(f"Site score {site.site_score:.2f}")
    page.get_by_label("Catchment").select_option("1 km radius")
    expect(page.locator("#detail tr", has_text="Area")).to_contain_text("3.14")
    page.get_by_role("button", name="Open a store here").click()
    expected = sitekg.scenario(sample_store, "sampleton", BRAND, [("A", -29.982, 10.046)])
    expect(page.locator("#scenario b")).to_contain_text(f"+{int(expected.net_change)}")
    # The map stays on the point, where the whole city would have a scale of kilometres.
    expect(page.locator(".maplibregl-ctrl-scale")).to_have_text(re.compile(r"\d\sm$"))
    page.locator(".pin.scenario").hover()
    page.mouse.down()
    box = page.locator("#map").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 3, steps=2)
    page.mouse.up()
    expect(page).not_to_have_url(re.compile("open=10.04600"))
    page.get_by_role("button", name="Close it").first.click()
    expect(page.locator("#scenario tr", has_text="closed")).to_contain_text("-100%")
    page.get_by_role("button", name="Undo").first.click()
    expect(page.locator("#scenario tr", has_text="New store")).to_have_count(0)
    assert "open" not in get_url_parameters(page)


def test_forecast_is_shown_for_candidates_and_in_the_downloaded_report(
    page, open_page, two_city_store
):
    (expected,) = sitekg.forecast(
        two_city_store, OTHER_CITY, "Ours", [("A", 0.015, 0.005)], "sales"
    ).sites
    open_page(city=OTHER_CITY, brand="Ours", target="sales", sites="0.005, 0.015, Corner")
    expect(page.locator("#candidates")).to_contain_text(f"{expected.forecast:,.0f}")
    page.get_by_role("button", name="Corner").click()
    expect(page.locator("#detail")).to_contain_text(f"{expected.low:,.0f} to {expected.high:,.0f}")
    with page.expect_download() as download:
        page.get_by_role("link", name="Report").click()
    assert download.value.suggested_filename == "ours-i-town-regions-report.html"
    assert "with an 80% interval of" in Path(download.value.path()).read_text()


def test_forecasts_of_candidates_with_one_name_follow_their_labels(page, open_page, two_city_store):
    points = [(0.015, 0.005), (0.004, 0.005), (0.009, 0.002)]
    sites = [(str(lon), lon, lat) for lon, lat in points]
    forecast = sitekg.forecast(two_city_store, OTHER_CITY, "Ours", sites, "sales")
    values = {site.name: site.forecast for site in forecast.sites}
    ranking = sitekg.score_sites(two_city_store, OTHER_CITY, "Ours", sites)
    rows = "\n".join(f"{lat}, {lon}, Offer" for lon, lat in points)
    open_page(city=OTHER_CITY, brand="Ours", target="sales", sites=rows)
    expect(page.locator("#candidates tr", has_text="80% interval")).to_contain_text(
        [
            f"{label} · Offer{values[site.name]:,.0f}"
            for label, site in zip("ABC", ranking.sites, strict=True)
        ]
    )


def test_planned_site_is_assessed_by_keyboard_and_a_rejected_change_is_undone(
    page, open_page, sample_store
):
    (planned,) = sitekg.plan(sample_store, "sampleton", BRAND, 1).regions
    open_page(brand=BRAND, stores=1)
    page.locator(".ranked button").press("Enter")
    page.get_by_role("button", name="Assess the planned site").press("Enter")
    expect(page.locator("#detail")).to_contain_text(f"{planned.lat:.5f}, {planned.lon:.5f}")
    page.get_by_role("button", name="Open a store here").press("Enter")
    expect(page.locator(".pin.scenario")).to_have_css("transform", "matrix(1, 0, 0, 1, 0, 0)")
    expect(page.locator("#scenario-header")).to_be_focused()
    accepted_openings = get_url_parameters(page)["open"]
    page.evaluate("import('./static/views/scenario.js').then(s => s.openStore({lon: 0, lat: 0}))")
    page.get_by_role("button", name="Undo the last change").press("Enter")
    expect(page.locator(".pin.scenario")).to_have_count(1)
    assert get_url_parameters(page)["open"] == accepted_openings


def test_page_rounds_ties_as_the_report_and_commands_do(page, open_page):
    values = [2360.5, 2361.5, 0.125, 0.375, 0.285, 2.675]
    open_page(tab="statistics")
    actual = page.evaluate(
        """async (values) => {
          const { formatNumber, formatPercent } = await import("/static/format.js");
          return values.map((value) => [formatNumber(value), formatPercent(value)]);
        }""",
        values,
    )
    assert actual == [
        [f"{value:,.{0 if value > 100 else 2}f}", f"{value:,.0%}"] for value in values
    ]


def test_parsers_read_typed_and_pasted_text(page, open_page):
    open_page(tab="statistics")
    for line, expected in {
        "41.88, -87.63, State St, north": ("State St, north", 41.88, -87.63),
        "7\t41.88\t-87.63": ("7", 41.88, -87.63),
        "\t41.88\t-87.63\tA": ("A", 41.88, -87.63),
        "A\t41.88, -87.63": ("A", 41.88, -87.63),
        "A;41,88;-87,63": ("A", 41.88, -87.63),
        '"A, B",41.88,-87.63': ("A, B", 41.88, -87.63),
        "41.88, -87.63, Unit; floor 2": ("Unit; floor 2", 41.88, -87.63),
        "A\t41.88°\t\u221287.63°": ("A", 41.88, -87.63),
        "A\t48663\tLoop\t41.88\t-87.63\t90": ("A", 41.88, -87.63),
        "Site\tLongitude (deg)\tLatitude (deg)\tRent\nA\t-87.63\t41.88\t90": ("A", 41.88, -87.63),
    }.items():
        script = "async t => (await import('./static/site_parser.js')).parseSites(t).sites"
        sites = page.evaluate(script, line)
        assert [(site["name"], site["lat"], site["lon"]) for site in sites] == [expected]
    for line, expected in {
        "Corner\t175 Fifth Avenue\t90": ("Corner", "175 Fifth Avenue"),
        "Site,Address\nCorner,175 Fifth Avenue": ("Corner", "175 Fifth Avenue"),
        "Hauptstraße 12\t10115 Berlin": (None, "Hauptstraße 12, 10115 Berlin"),
        "175 Fifth Avenue, 2nd Floor": (None, "175 Fifth Avenue, 2nd Floor"),
    }.items():
        script = "async t => (await import('./static/site_parser.js')).parseSites(t).addressRows"
        assert [(row["name"], row["address"]) for row in page.evaluate(script, line)] == [expected]
    for wkt in ("POINT(1 -2.5)", "MULTIPOINT((1 2),(3 4))", "MultiPolygon(((0 0,1 0,1e0 1,0 0)))"):
        geometry = page.evaluate(
            "async t => (await import('./static/geometry.js')).parseWkt(t)", wkt
        )
        assert shapely.geometry.shape(geometry) == shapely.from_wkt(wkt)


@pytest.mark.parametrize(
    ("tab", "resource", "container"),
    [
        ("map", "outlines", "#ranking"),
        ("entry", "entrants", "#entrants"),
        ("centres", "centres", "[data-view=centres]"),
        ("statistics", "statistics", "[data-view=statistics]"),
    ],
)
def test_city_change_clears_view_then_shows_error_with_retry(
    page, open_page, tab, resource, container
):
    open_page(tab=tab, brand=BRAND)
    view = page.locator(container)
    expect(view.locator("h2").first).to_be_visible()
    original_text = view.inner_text()
    pattern = re.compile(f"town/{resource}")
    routes = defer_requests(page, pattern)
    page.get_by_label("City").select_option(OTHER_CITY)
    expect(view).to_have_text("Loading…")
    expect(page.locator(".pin, .district-label, #keys i")).to_have_count(0)
    wait_for_route(page, routes)
    with page.expect_event("requestfailed", lambda request: pattern.search(request.url)):
        page.get_by_label("City").select_option("sampleton")
    expect(view).to_have_text(original_text, use_inner_text=True)
    page.route(pattern, lambda route: route.fulfill(status=502, body="<html>Bad gateway"))
    page.get_by_label("City").select_option(OTHER_CITY)
    expect(view.get_by_role("alert")).to_contain_text("status 502")
    page.unroute(pattern)
    view.get_by_role("button", name="Retry").click()
    expect(view.locator("h2").first).to_be_visible()
    assert view.inner_text() != original_text


def test_panel_resets_scroll_and_gives_the_rank_of_the_list(page, open_page):
    open_page(brand=BRAND, area="Old Town")
    page.locator(".ranked button").nth(1).click()
    expect(page.locator("#detail")).to_contain_text("Rank 2 of")
    assert page.locator("#detail").evaluate("e => { e.scrollTop = 200; return e.scrollTop }") > 0
    page.locator(".ranked button").nth(2).click()
    expect(page.locator("#detail")).to_contain_text("Rank 3 of")
    assert page.locator("#detail").evaluate("e => e.scrollTop") == 0


def test_phone_shows_every_tab_and_pin_and_back_closes_the_panel(page, open_page):
    page.set_viewport_size(PHONE_VIEWPORT)
    open_page(brand=BRAND)
    wait_until_drawn(page)
    for link in page.locator("nav > *").all():
        expect(link).to_be_in_viewport(ratio=1)
    boxes = page.locator(".pin").evaluate_all("p => p.map(e => e.getBoundingClientRect().toJSON())")
    squares = [shapely.box(box["left"], box["top"], box["right"], box["bottom"]) for box in boxes]
    assert len(squares) == 20
    assert not any(first.intersects(second) for first, second in combinations(squares, 2))
    page.locator(".ranked button").last.click()
    expect(page.locator("#detail h2")).to_be_in_viewport()
    page.locator(".pin[aria-current]", has_text="20").click(trial=True)
    expect(page.locator(".pin[aria-current]")).to_be_in_viewport(ratio=1)
    page.go_back()
    expect(page.locator("#detail")).to_be_hidden()
    expect(page.locator("#ranking h2")).to_have_text(f"Best regions for {BRAND}")
    page.get_by_text("Constraints, plan").click()
    page.get_by_role("button", name="Draw it").click()
    expect(page.locator("#map")).to_be_in_viewport(ratio=0.99)
    page.locator(".pin").first.click(force=True)
    expect(page.locator("#detail")).to_be_hidden()
    page.keyboard.press("Escape")
    expect(page.locator("#drawing")).to_be_hidden()


def test_unknown_brand_or_category_gets_a_suggestion(page, open_page):
    open_page(brand="Blue Heron Cofee")
    expect(page.get_by_role("alert")).to_contain_text(f"Did you mean: {BRAND}")
    page.get_by_label("Rank for").select_option("category")
    page.get_by_label("Brand or category").fill("cafe")
    expect(page.locator("#names option").first).to_have_attribute("value", "Coffee and Tea Shop")
    page.get_by_role("button", name="Rank", exact=True).click()
    page.get_by_role("button", name="Coffee and Tea Shop").click()
    expect(page.locator("#ranking h2")).to_have_text("Best regions for a new Coffee and Tea Shop")


def test_centre_opens_details_and_entrants_come_first(page, open_page):
    open_page(tab="centres")
    row = page.locator(".ranked button").first
    row.click()
    expect(page.locator("#detail h2")).to_have_text(row.locator("b").inner_text())
    expect(page.locator("[data-view=centres]")).not_to_contain_text(
        re.compile(r"hubs: 0|\b0 trans")
    )
    page.get_by_role("button", name="Brand entry").click()
    expect(page.locator("[data-view=entry] h2").first).to_contain_text("likely to enter Sampleton")


def test_sparql_keeps_the_query_and_shows_only_its_results(page, open_page):
    open_page(tab="sparql")
    editor, results = page.get_by_label("SPARQL query"), page.locator("#answer")
    page.get_by_label("Example").select_option("The brands with most sites")
    page.get_by_role("button", name="Run").click()
    expect(results).to_contain_text("Copper Kettle")
    editor.fill("SELECT nonsense")
    expect(results).to_be_empty()
    editor.press("Control+Enter")
    expect(results.get_by_role("alert")).to_be_visible()

    routes = defer_requests(page, "**/sparql")
    editor.fill('SELECT ("slow" AS ?x) {}')
    editor.press("Control+Enter")
    expect(results).to_have_text("Running…")
    wait_for_route(page, routes)
    page.route("**/sparql", lambda route: route.continue_())
    query = "SELECT * { ?region a skg:Region; geo:hasGeometry/geo:asWKT ?outline } LIMIT 3"
    with page.expect_event("requestfailed", lambda request: "slow" in str(request.post_data)):
        editor.fill(query)
    editor.press("Control+Enter")
    expect(results.locator("td a").first).to_have_attribute("href", re.compile(r"^\./.*sampleton"))
    expect(page.locator("#legend")).to_contain_text("3 geometries")
    page.get_by_role("button", name="Statistics").click()
    page.reload()
    page.get_by_role("button", name="SPARQL").click()
    expect(editor).to_have_value(query)


@pytest.mark.skipif(
    not os.environ.get("SITEKG_YASGUI"), reason="set SITEKG_YASGUI to Yasgui's build directory"
)
def test_yasgui_is_downloaded_once_and_runs_a_shared_query(
    page, sample_store, tmp_path, monkeypatch
):
    from kg_api.assets import fetch_editor

    build = Path(os.environ["SITEKG_YASGUI"])
    monkeypatch.setenv("SITEKG_CACHE", str(tmp_path))
    with run_mock_server(lambda path: (200, {}, (build / path[1:]).read_bytes())) as (
        url,
        requests,
    ):
        monkeypatch.setenv("SITEKG_YASGUI_URL", url)
        fetch_editor()
        fetch_editor()
    assert len(requests) == 2
    with run_server(sample_store) as client:
        page.goto(f"{client.base_url}/#query=SELECT+(6*7+AS+%3Fx)+%7B%7D&requestMethod=POST")
        page.locator(".yasqe_queryButton").click()
        expect(page.locator("#answer td")).to_have_text("42")
        page.get_by_label("Example").select_option("The brands with most sites")
        expect(page.locator("#answer")).to_be_empty()
        page.locator(".CodeMirror").click()
        page.keyboard.press("Control+Enter")
        expect(page.locator("#answer")).to_contain_text("Blue Heron")


def test_street_tiles_are_requested_only_when_enabled(browser_context, web_server):
    page = browser_context.new_page()
    routes = defer_requests(page, "https://tile.openstreetmap.org/**")
    page.goto(f"{web_server.base_url}/?city=sampleton")
    wait_until_drawn(page)
    assert routes == []
    with page.expect_request(re.compile(r"/\d+/\d+/\d+\.png$")):
        page.get_by_label("Street map").check()
    expect(page.get_by_role("link", name="OpenStreetMap contributors")).to_be_visible()
    page.close()


def test_markup_in_names_stays_text(page, open_page, web_server, markup_name):
    open_page(city=OTHER_CITY)
    page.get_by_role("button", name="onerror").click()
    expect(page.locator("#ranking h2")).to_contain_text(markup_name)
    page.locator(".ranked button").first.click()
    expect(page.locator("#detail")).to_contain_text(markup_name)
    assert page.locator("main img, header i").count() == 0
    parameters = {"brand": markup_name, "format": "csv"}
    response = web_server.get(f"/v1/cities/{OTHER_CITY}/recommendations", params=parameters)
    assert response.text.splitlines()[1].startswith("\"'=1+1")


def test_wrong_token_shows_a_readable_page(browser_context, store):
    with run_server(store, SITEKG_TOKEN="correct-token") as client:
        credentials = {"username": "user", "password": "wrong-token"}
        page = create_context(browser_context.browser, http_credentials=credentials).new_page()
        assert page.goto(str(client.base_url)).status == 401
        expect(page.get_by_role("heading")).to_have_text("This server needs its token")
        page.close()
        assert client.get("/v1/cities").json()["status"] == 401


@pytest.mark.skipif(not AXE_SCRIPT.exists(), reason="needs `npm install`")
def test_every_view_fits_a_phone_and_has_no_serious_axe_finding(page, open_page):
    page.set_viewport_size(PHONE_VIEWPORT)
    open_page(brand=BRAND, stores=3, sites="10.046, -29.982, The offer\nbad row")
    page.locator("#candidates td button").click()
    expect(page.locator("#detail tr", has_text="Area")).to_be_visible()
    assert list_serious_violations(page) == []
    page.get_by_role("button", name="Close", exact=True).click()
    for tab in ("Where to open", "Brand entry", "Centres", "Statistics", "Your data", "SPARQL"):
        page.get_by_role("button", name=tab).click()
        expect(page.locator(".loading:visible")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 390, tab
        assert list_serious_violations(page) == [], tab


def test_page_without_webgl_says_so_and_still_ranks(page, open_page):
    page.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")
    open_page(brand=BRAND)
    expect(page.locator("#map")).to_contain_text("The map needs WebGL")
    page.locator("#ranking .ranked button").first.click()
    expect(page.get_by_role("heading", level=2).last).to_be_visible()
    assert len(list_region_ids(page)) == 20
    assert "region" in get_url_parameters(page)


def test_page_names_region_as_commands_do(page, open_page):
    regions = ["7706.02", "Main Street, Williamsburg", "Soho Square"]
    open_page()
    actual = page.evaluate(
        "async (rows) => rows.map((await import('/static/format.js')).formatRegionName)",
        [{"region": region, "district": "Soho"} for region in regions],
    )
    assert actual == [format_region_name(region, "Soho") for region in regions]
