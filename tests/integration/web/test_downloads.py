"""The page's downloads, in Chromium."""

import csv
import json
from pathlib import Path

from playwright.sync_api import expect

import sitekg

BRAND = "Blue Heron Coffee"


def download_file(page, link):
    with page.expect_download() as download:
        link.click()
    return download.value.suggested_filename, Path(download.value.path()).read_text("utf-8-sig")


def test_candidates_download_has_the_scores_and_no_formula(page, web_server, sample_store):
    sites = [('=1+1 "Ost"', -29.982, 10.046), ("店", -29.952, 10.048)]
    rows = "\n".join(f"{lat}\t{lon}\t{name}" for name, lon, lat in sites)
    state = {"city": "sampleton", "brand": BRAND, "sites": rows}
    page.goto(str(web_server.base_url.copy_with(params=state)))
    name, text = download_file(page, page.locator("#candidates").get_by_role("link", name="CSV"))
    expected = sitekg.score_sites(sample_store, "sampleton", BRAND, sites).sites
    assert name == "blue-heron-coffee-sampleton-candidates.csv"
    assert [
        (row["label"], row["name"], float(row["site_score"]), float(row["lon"]))
        for row in csv.DictReader(text.splitlines())
    ] == [
        (label, site.name.replace("=", "'="), site.site_score, site.lon)
        for label, site in zip("AB", expected, strict=True)
    ]


def test_every_view_downloads_its_content_under_a_descriptive_name(page, web_server):
    state = {"city": "<i>town", "brand": "Ours", "target": "sales", "sites": "0.005, 0.005, Corner"}
    page.goto(str(web_server.base_url.copy_with(params=state)))
    page.locator("#candidates td button").click()
    names = []

    def download_all(selector, link_count):
        expect(links := page.locator(f"{selector} .downloads a")).to_have_count(link_count)
        for link in links.all():
            name, text = download_file(page, link)
            rows = json.loads(text)["features"] if name.endswith("json") else text.splitlines()[1:]
            assert rows, name
            names.append(name)

    download_all("#candidates", 3)
    download_all("#detail", 2)
    page.goto(str(web_server.base_url.copy_with(params={"city": "sampleton", "tab": "centres"})))
    download_all("[data-view=centres]", 2)
    page.get_by_role("button", name="Statistics").click()
    download_all("[data-view=statistics]", 3)
    page.get_by_role("button", name="Brand entry").click()
    download_all("[data-view=entry]", 2)
    assert names == [
        "ours-i-town-candidates.csv",
        "ours-i-town-candidates.geojson",
        "ours-i-town-sales-forecast.csv",
        "i-town-catchment-walk-10-0-00500-0-00500.geojson",
        "ours-i-town-region-cell-0.geojson",
        "sampleton-centres.csv",
        "sampleton-centres.geojson",
        "sampleton-sites-by-category.csv",
        "sampleton-sites-by-brand-rank.csv",
        "sampleton-sites-by-region-rank.csv",
        "sampleton-entrants.csv",
        "brand-shares-food-and-beverage.csv",
    ]
