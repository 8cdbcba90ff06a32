import pytest

import sitekg
from tests.support.extracts import CHICAGO, OsmBuilder, build_town, get_issue_subjects


def test_build_tags_take_precedence_and_extend_to_namesakes(store):
    osm = OsmBuilder(CHICAGO)
    osm.add_shops("Nook North", shop="books", brand="Nook", brand__wikidata="Q1")
    osm.add_shops("Whatever", shop="books", brand="NOOK")
    osm.add_shops("nook", shop="books")
    osm.add_shops("Nook", amenity="bar")
    city, report = build_town(store, osm)
    assert city.pois["brand"].to_list() == ["Q1", "Q1", "Q1", None]
    assert report.sites_by_method == {"tag": 2, "tagged namesake": 1}
    assert "name-suggestion-index" in get_issue_subjects(report, "missing")


def test_build_corrections_take_precedence_over_tags(store, tmp_path):
    osm = OsmBuilder(CHICAGO)
    osm.add_shops("A", "B", "C", shop="books", brand="Tagged", brand__wikidata="Q1")
    osm.add_shops("Lonely", shop="books")
    path = tmp_path / "fixes.csv"
    path.write_text(
        "Fixes\nName;OSM ID;Brand;Wikidata\na;;Mine;q5\n;node/1001;;\nLONELY;;tagged;\nGone;;X;\n"
    )
    city, report = build_town(store, osm, corrections=path)
    assert city.pois.select("brand", "matched_by").rows() == [
        ("Q5", "correction"),
        (None, None),
        ("Q1", "tag"),
        ("Q1", "correction"),
    ]
    assert "line 6 (Gone)" in get_issue_subjects(report, "skipped")
    path.write_text("name,brand\nA,One\na,Two\n")
    with pytest.raises(sitekg.InputError, match="lines 2 and 3 disagree"):
        build_town(store, osm, corrections=path)


def test_build_invalid_brand_index_directory_is_rejected(store, tmp_path):
    osm = OsmBuilder(CHICAGO)
    osm.add_shops("A", shop="books")
    with pytest.raises(sitekg.InputError, match="dist/"):
        build_town(store, osm, brand_index=tmp_path)
