import json
import os

import pytest

import sitekg
from kg_build.brands.wikidata_client import WikidataClient
from tests.support.brands import write_brand_index
from tests.support.extracts import OsmBuilder, build_town, get_brand_names, get_issue_subjects
from tests.support.wikidata import UNISSUED_ID, parse_requested_ids, run_mock_wikidata


def make_claim(item, **qualifiers):
    snak = {"datavalue": {"value": {"id": item}}}
    return {"mainsnak": snak, "rank": "normal", "qualifiers": qualifiers}


def make_entity(item, label, language="en", **claims):
    return {"id": item, "labels": {language: {"value": label}}, "aliases": [], "claims": claims}


def fetch_items(*ids):
    return WikidataClient(offline=False).fetch_items(ids)


@pytest.fixture(autouse=True)
def cache_directory(monkeypatch, tmp_path):
    monkeypatch.setenv("SITEKG_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "wikidata"


@pytest.fixture
def build_items(store, tmp_path):
    """Builds a town with one shop tagged with each Wikidata item."""
    brand_index = write_brand_index(tmp_path / "index", [])

    def build_shops(*items, offline=False):
        osm = OsmBuilder()
        for item in items:
            osm.add_shops(f"Shop {item}", shop="books", brand__wikidata=item)
        return build_town(store, osm, offline=offline, brand_index=brand_index)

    return build_shops


def test_fetch_items_batches_caches_and_sends_contact_without_maxlag(monkeypatch):
    monkeypatch.setenv("SITEKG_CONTACT", "ops@example.org")
    ids = [f"Q{number}" for number in range(1, 121)]
    with run_mock_wikidata() as requests:
        assert fetch_items(*ids).keys() == fetch_items(*ids).keys() == set(ids)
    assert [len(parse_requested_ids(path)) for path, _ in requests] == [50, 50, 20]
    for path, headers in requests:
        assert "maxlag" not in path
        assert headers["User-Agent"].endswith("(https://w3id.org/sitekg; ops@example.org)")


def test_fetch_items_waits_for_retry_after(monkeypatch):
    delays = []
    monkeypatch.setattr("time.sleep", delays.append)
    headers = [{"Retry-After": 7}, {}, {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}]
    with run_mock_wikidata([make_entity("Q1", "One")], [(429, h, b"") for h in headers]):
        assert fetch_items("Q1")["Q1"].labels == {"en": "One"}
    assert delays == [7, 5, 0]


def test_fetch_items_unissued_id_does_not_fail_its_batch():
    with run_mock_wikidata([make_entity("Q1", "One")]):
        items = fetch_items("Q1", UNISSUED_ID)
    assert [items[item_id].missing for item_id in ("Q1", UNISSUED_ID)] == [False, True]


def test_fetch_items_reads_cache_entry_with_unknown_field(cache_directory):
    with run_mock_wikidata([make_entity("Q1", "One")]):
        items = fetch_items("Q1")
    path = cache_directory / "Q1.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"see_also": []}))
    assert WikidataClient(offline=True).fetch_items(["Q1"]) == items


def test_build_redirect_gives_one_brand_and_keeps_former_item(build_items, store):
    target = make_entity("Q2", "Two")
    with run_mock_wikidata([target | {"redirects": {"from": "Q1", "to": "Q2"}}, target]):
        city, report = build_items("Q1", "Q2")
    assert city.pois["brand"].to_list() == ["Q2", "Q2"]
    assert "Q1 into Q2" in get_issue_subjects(report, "merged")
    assert sitekg.recommend(store, "town", "Q1", model="popularity").brand == "Two"
    assert sitekg.query(store, "ASK { ?b skg:wikidata wd:Q2 ; skg:formerWikidata wd:Q1 }")


def test_build_missing_item_keeps_osm_name_and_mul_label_is_used(build_items):
    with run_mock_wikidata([make_entity("Q1", "One"), make_entity("Q3", "IKEA", "mul")]):
        city, report = build_items("Q1", "Q2", "Q3")
    assert get_brand_names(city) == ["One", "Shop Q2", "IKEA"]
    assert "Q2" in get_issue_subjects(report, "missing")
    assert build_items("Q1", "Q2", "Q3", offline=True)[0].brands.equals(city.brands)


def test_build_related_follows_current_controlling_owners(build_items, store):
    percent = {"amount": "+7.8", "unit": "http://www.wikidata.org/entity/Q11229"}
    entities = [
        make_entity("Q1", "Child", P749=[make_claim("Q8", P582=[{"snaktype": "novalue"}])]),
        make_entity("Q2", "Grandchild", P127=[make_claim("Q7")]),
        make_entity("Q7", "Holding", P749=[make_claim("Q8")]),
        make_entity("Q8", "Group", P355=[make_claim("Q3")]),
        make_entity("Q3", "Listed by its parent"),
        make_entity("Q4", "Sold", P127=[make_claim("Q8", P582=[{"snaktype": "somevalue"}])]),
        make_entity(
            "Q5", "Minority", P127=[make_claim("Q8", P1107=[{"datavalue": {"value": percent}}])]
        ),
    ]
    with run_mock_wikidata(entities):
        city, _ = build_items("Q1", "Q2", "Q3", "Q4", "Q5")
    pairs = [(a, b) for a, b in city.related.rows() if a < b]
    assert pairs == [("Q1", "Q2"), ("Q1", "Q3"), ("Q2", "Q3")]
    assert city.brands["owners"].to_list() == [["Q8"], ["Q7"], ["Q8"], [], []]
    assert sitekg.validate(store, "town") == []


@pytest.mark.parametrize(
    "response",
    [
        (500, {}, b""),
        (200, {}, b"<html>"),
        (200, {}, b"{}"),
        (429, {"Retry-After": 0}, b""),
        (429, {"Retry-After": 9999}, b""),
    ],
)
def test_build_service_failure_without_cache_stores_nothing(build_items, store, response):
    with (
        run_mock_wikidata([], [response] * 9),
        pytest.raises(sitekg.DownloadError, match="--offline"),
    ):
        build_items("Q1")
    assert sitekg.cities(store) == []


def test_build_service_failure_uses_expired_cache_and_reports_it(build_items, cache_directory):
    entities = [make_entity("Q1", "One", P749=[make_claim("Q8")]), make_entity("Q8", "Group")]
    with run_mock_wikidata(entities):
        expected = build_items("Q1")[0].brands
    for path in cache_directory.iterdir():
        os.utime(path, (0, 0))
    with run_mock_wikidata([make_entity("Q1", "Renamed")], [(500, {}, b"")]) as requests:
        city, report = build_items("Q1")
        assert len(requests) == 1
        assert get_brand_names(build_items("Q1")[0]) == ["Renamed"]
    assert city.brands.equals(expected)
    assert get_issue_subjects(report, "repaired") == "Q1 Q8"


def test_build_offline_sends_no_request_and_reports_uncached_items(build_items):
    with run_mock_wikidata() as requests:
        _, report = build_items("Q1", offline=True)
    assert requests == []
    assert "Q1" in get_issue_subjects(report, "missing")
