"""The report, on screen and printed by Chromium."""

import csv
import html
import re
from dataclasses import replace

import polars as pl
import pytest
from playwright.sync_api import expect

import sitekg
from tests.support.browser import AXE_SCRIPT, list_serious_violations
from tests.support.cities import make_city
from tests.support.printing import PDFTOTEXT, assert_report_pagination, read_pdf_pages
from tests.support.processes import run_cli
from tests.support.streets import METRES_PER_DEGREE, StreetBuilder

BRAND = "Blue Heron Coffee"


@pytest.mark.skipif(not PDFTOTEXT, reason="needs Poppler's pdftotext on PATH")
@pytest.mark.parametrize("paper_format", ["A4", "Letter"])
def test_report_prints_summary_on_page_one_and_strands_no_heading(page, report_url, paper_format):
    page.goto(report_url)
    headings = set(page.locator("h2, h3").all_inner_texts())
    pages = read_pdf_pages(page.pdf(format=paper_format))
    bodies, footers = zip(*(text.rstrip().rsplit("\n", 1) for text in pages), strict=True)
    assert all(footer.endswith(f"of {len(pages)}") for footer in footers)
    assert_report_pagination(bodies, headings)


def test_report_key_has_the_colours_of_the_map_and_sites_have_details(page, report_url):
    page.goto(report_url)
    map_colours, key_colours = (
        set(page.locator(selector).evaluate_all("all => all.map(e => e.getAttribute('fill'))"))
        for selector in ("figure path:has(title)", "figcaption rect")
    )
    assert len(map_colours) == 6
    assert map_colours <= key_colours
    expect(page.locator(".site svg")).to_have_count(6)
    expect(page.locator(".site").first).to_contain_text("10.0")
    if AXE_SCRIPT.exists():
        assert list_serious_violations(page) == []


def test_report_escapes_markup_in_names(page, two_city_store, markup_name, tmp_path):
    page.goto(sitekg.report(two_city_store, "<i>town", markup_name, tmp_path / "r.html").as_uri())
    expect(page.locator("h1")).to_contain_text(markup_name)
    assert page.locator("img, script, i, link[rel=stylesheet]").count() == 0


def test_report_of_concept_with_no_eligible_region_says_so(page, sample_store, tmp_path):
    limits = sitekg.Limits(polygon="POLYGON((0 0,1 0,1 1,0 0))")
    path = sitekg.report(
        sample_store, "sampleton", None, tmp_path / "r.html", category="Book Shop", limits=limits
    )
    page.goto(path.as_uri())
    expect(page.locator("h1")).to_have_text("Where should a new Book Shop open next in Sampleton?")
    expect(page.locator(".summary")).to_contain_text("No region meets the constraints")


def test_report_of_an_area_frames_that_area(page, sample_store, tmp_path):
    limits = sitekg.Limits(area="Campus")
    path = sitekg.report(sample_store, "sampleton", BRAND, tmp_path / "r.html", 1, limits=limits)
    page.goto(path.as_uri())
    assert 0 < page.locator("figure path:has(title)").count() < 256


def test_report_names_the_district_nearest_to_a_numbered_region(page, store, tmp_path):
    city = make_city([("B", 0), ("A", 1), ("A", 2)])
    regions = city.regions.with_columns(
        name=pl.Series(["7706.02", "2", "3"]), district=pl.Series([None, "Ohare", "Loop"])
    )
    store.put_city(replace(city, regions=regions))
    page.goto(sitekg.report(store, "testville", "A", tmp_path / "r.html").as_uri())
    expect(page.locator(".site h3")).to_contain_text("1. 7706.02, near Ohare")


def test_report_names_the_street_and_agrees_with_the_scenario(page, store, tmp_path):
    builder = StreetBuilder()
    for y in range(0, 1001, 100):
        builder.add_street((0, y), (500, y), (1000, y), name=f"Street {y}")
        builder.add_shop(f"Books {y}", (y, y + 5))
    builder.add_street(*((500, y) for y in range(0, 1001, 100)))
    for point in ((100, 20), (900, 20)):
        builder.add_shop("Nook", point, shop="books", brand="Nook")
    sitekg.build(store, "grid", builder.write(tmp_path), offline=True)
    page.goto(sitekg.report(store, "grid", "Nook", tmp_path / "r.html", top=1).as_uri())
    street, coordinates, *_ = page.locator(".site p").first.inner_text().split(" · ")
    lat, lon = map(float, coordinates.split(","))
    assert street == f"Street {round(lat * METRES_PER_DEGREE[1], -2):.0f}"
    scenario = sitekg.scenario(store, "grid", "Nook", [("New", lon, lat)])
    from_own = -scenario.existing_change / scenario.stores[0].demand_after
    share_text = re.search(r"(\d+)% of its demand", page.locator(".site").inner_text())[1]
    assert int(share_text) == pytest.approx(100 * from_own, abs=1)


def test_store_list_produces_plan_and_report(page, store, tmp_path):
    sitekg.import_sample(store)
    (tmp_path / "ours.csv").write_text(
        "Our shops\nName;Lat;Lon\nA;10,046;-29,982\nB;10,048;-29,952\nC;10,014;-29,984\n"
    )
    options = ("--city", "sampleton", "--brand", "Ours", "--store", store.path)
    assert (
        "3 rows added"
        in run_cli(
            "add", "stores", tmp_path / "ours.csv", "--category", "Book Shop", *options
        ).stdout
    )
    planned = list(
        csv.DictReader(
            run_cli("plan", "--stores", 5, "--format", "csv", *options).stdout.splitlines()
        )
    )
    run_cli("report", "--stores", 5, "--out", tmp_path / "plan.html", *options)
    page.goto((tmp_path / "plan.html").as_uri())
    assert page.locator("table").first.locator("td:nth-child(2) strong").all_inner_texts() == [
        row["region"] for row in planned
    ]
    assert page.locator("svg path title").count() == 256
    for text in ("of 3", "Huff", "own data from ours.csv"):
        expect(page.locator("main")).to_contain_text(text)


def test_report_command_uses_plan_options(sample_store, tmp_path):
    path = tmp_path / "report.html"
    arguments = "--city", "sampleton", "--brand", BRAND, "--store", sample_store.path
    options = "--spacing", "1234", "--metres", "900", "--decay", "1.5"
    run_cli("report", *arguments, *options, "--stores", "2", "--out", path)
    huff = sitekg.HuffOptions(metres=900, decay=1.5)
    plan = sitekg.plan(sample_store, "sampleton", BRAND, 2, spacing=1234, huff=huff)
    assert all(assumption in html.unescape(path.read_text()) for assumption in plan.assumptions)
    assert "Give `stores`" in run_cli("report", *arguments, *options, ok=False).stderr
