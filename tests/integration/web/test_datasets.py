"""Adding and removing datasets on the page, in Chromium."""

import pytest
from playwright.sync_api import expect

import sitekg
from tests.support.browser import AXE_SCRIPT, defer_requests, list_serious_violations
from tests.support.cities import make_city
from tests.support.processes import run_server, wait_until

STORE_LIST = b"Laden,Oben,Seite\n<b>Known,0.002,0.0021\nFresh,0.005,0.025\nRemote,40,50\n"
DROP_SCRIPT = """(zone, [name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    zone.dispatchEvent(new DragEvent("drop", { dataTransfer, cancelable: true }));
}"""


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    store = sitekg.Store(tmp_path_factory.mktemp("datasets"))
    store.put_city(make_city([("A", 0), ("A", 1), ("B", 1)]))
    return store


@pytest.fixture(scope="module")
def data_url(town):
    with run_server(town, "--allow-writes") as client:
        yield str(client.base_url.copy_with(params={"tab": "data"}))


def choose_file(page, chooser, name, content):
    expect(page.locator(f"#{chooser}-chooser")).to_be_visible()
    file = {"name": name, "mimeType": "text/csv", "buffer": content}
    page.locator(f"#{chooser}-chooser input").set_input_files(file)


def confirm_upload(page, label):
    expect(page.locator("#confirm")).to_be_enabled()
    page.get_by_role("button", name=label).press("Enter")
    expect(page.locator(".success")).to_be_visible()


def assert_accessible(page):
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    assert not AXE_SCRIPT.exists() or list_serious_violations(page) == []


def test_store_list_is_mapped_reviewed_added_and_removed_on_a_phone(
    page, data_url, town, markup_name
):
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(data_url)
    expect(page.locator("#stores-chooser")).to_be_visible()
    page.locator("#stores-chooser").evaluate(DROP_SCRIPT, [markup_name, STORE_LIST.decode()])
    expect(page.get_by_role("heading", name=markup_name)).to_be_focused()
    expect(page.locator("#review-status")).to_contain_text("the column for “Latitude”")
    expect(page.locator("#first-rows td").first).to_have_text("<b>Known")
    expect(page.locator("#confirm")).to_be_disabled()
    for label, header in {"Latitude": "Oben", "Longitude": "Seite", "Store name": "Laden"}.items():
        page.get_by_role("combobox", name=label, exact=True).select_option(header)
    page.get_by_label("Brand of every row").fill("A")
    page.reload()
    expect(page.locator(".outcomes span")).to_have_text(["1", "1", "0", "0", "1", "1"])
    expect(page.locator("#keys span")).to_have_text(["Matched", "New", "Outside", "Missing"])
    page.get_by_role("button", name="Matched").press("Enter")
    expect(page.locator("#outcome-rows td")).to_have_text(["2", "<b>KnownA, 11 m"])
    assert_accessible(page)
    assert sitekg.cities(town)[0].added == []

    confirm_upload(page, "Add to Testville")
    expect(page.locator("#datasets td").first).to_contain_text(markup_name)
    expect(page.locator("footer")).to_contain_text(markup_name)
    assert sitekg.brands(town, "testville").items[0].sites == 3
    assert page.locator("main img").count() == 0
    assert_accessible(page)

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name=f"Remove {markup_name}").press("Enter")
    expect(page.locator("#datasets")).to_contain_text("There is none yet")
    assert sitekg.brands(town, "testville").items[0].sites == 2


def test_region_data_takes_chosen_kinds_and_announces_a_replacement(page, data_url, town):
    page.goto(data_url)
    choose_file(page, "region-data", "t.csv", b"region,population,rent\nCell 0,10,5\nCell 1,30,6\n")
    expect(page.get_by_role("combobox", name="Region name or code")).to_have_value("region")
    expect(page.get_by_role("combobox", name="population", exact=True)).to_have_value("count")
    page.get_by_role("combobox", name="rent", exact=True).select_option("Leave out")
    expect(page.locator("#review td")).to_have_text(["population", "10 to 30in 2 of 3 regions"])
    assert_accessible(page)
    confirm_upload(page, "Add to Testville")
    assert sitekg.region(town, "testville", "1").data == {"population": 30}

    choose_file(page, "region-data", "t.csv", b"zone,jobs\nEast,8\n")
    outlines = b'zone,wkt\nEast,"POLYGON((0.02 0,0.03 0,0.03 0.01,0.02 0.01,0.02 0))"\n'
    choose_file(page, "geometry", "zones.csv", outlines)
    expect(page.locator("#replacement")).to_contain_text(
        "replaces the dataset “t.csv” and its 2 rows"
    )
    confirm_upload(page, "Replace in Testville")
    assert sitekg.region(town, "testville", "2").data == pytest.approx({"jobs": 8})
    town.remove_addition("testville", "t.csv")


def test_changed_draft_cannot_be_confirmed_before_its_review_and_cancel_deletes_it(
    page, data_url, town
):
    page.goto(data_url)
    expect(page.locator("#confirm")).to_be_disabled()
    choose_file(page, "stores", "a.csv", b"name,lat,lon\nFresh,0.005,0.025\n")
    expect(page.locator("#confirm")).to_be_enabled()
    defer_requests(page, "**/datasets?dry_run=true")
    page.get_by_label("Category of every row").fill("cafe")
    suggestion = page.locator("#upload-category-names option[value='Coffee and Tea Shop']")
    expect(suggestion).to_have_text("matches cafe")
    page.get_by_label("This is the whole chain").check()
    expect(page.locator("#confirm")).to_be_disabled()
    page.get_by_label("Dataset name").press("Enter")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#stores-chooser input")).to_be_focused()
    # Playwright continues an intercepted request only while a call to it is in progress.
    wait_until(lambda: page.evaluate("true") and not list(town.path.glob("uploads/*/")))
    assert sitekg.cities(town)[0].added == []


def test_page_without_the_flag_lists_datasets_and_names_the_flag(page, web_server):
    page.goto(str(web_server.base_url.copy_with(params={"city": "<i>town", "tab": "data"})))
    expect(page.locator("#datasets td")).to_have_text(["oursStore list", "40"])
    expect(page.locator("#datasets")).to_contain_text("sitekg serve --allow-writes")
    expect(page.locator("input[type=file]:visible")).to_have_count(0)
