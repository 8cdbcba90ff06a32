import json

import pytest

from kg_build.brands.wikidata_client import WikidataClient
from tests.support.wikidata import run_mock_wikidata


@pytest.fixture
def read_response(data, monkeypatch, tmp_path):
    monkeypatch.setenv("SITEKG_CACHE", str(tmp_path))
    return lambda name: (data / f"wikidata/{name}.json").read_bytes()


def fetch_items(*ids):
    return WikidataClient(offline=False).fetch_items(ids)


def test_fetch_items_follows_recorded_redirect(read_response):
    with run_mock_wikidata([], [(200, {}, read_response("wbgetentities-redirect-Q32063953"))]):
        item = fetch_items("Q32063953")["Q32063953"]
    assert (item.id, item.labels["en"]) == ("Q1040", "Karlsruhe")


def test_fetch_items_marks_recorded_missing_item(read_response):
    with run_mock_wikidata([], [(200, {}, read_response("wbgetentities-missing-Q6-Q42-P31"))]):
        items = fetch_items("Q6", "Q42")
    assert items["Q6"].missing
    assert "Douglas Noel Adams" in items["Q42"].aliases["en"]


def test_fetch_items_keeps_only_controlling_owners_of_recorded_companies(read_response):
    names = ("entity-Q2283-microsoft", "entity-Q30273752-microsoft-france")
    with run_mock_wikidata([json.loads(read_response(name)) for name in names]):
        items = fetch_items("Q2283", "Q30273752")
    assert items["Q30273752"].owners == ["Q2283"]
    assert items["Q2283"].owners == []  # Its nine owner claims are all minority stakes.
    assert len(items["Q2283"].subsidiaries) > 20
