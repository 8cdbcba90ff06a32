from datetime import date

import pytest

import sitekg
from tests.support.extracts import OsmBuilder, build_town, make_square

EARLIER, LATER = date(2020, 1, 1), date(2024, 1, 1)
NOOK = {"shop": "books", "name": "Nook", "brand__wikidata": "Q1"}


def test_changes_with_mapping_edits_lists_only_openings_and_closures(store):
    before, after = OsmBuilder(), OsmBuilder()
    before.add_node(0, 0, 1, **NOOK)
    after.add_way(make_square(0, 0, 0.0003), 1, **NOOK)  # Redrawn as a building.
    before.add_node(0.01, 0, 2, **NOOK)
    after.add_node(0.011, 0, 2, **NOOK)  # Moved slightly.
    before.add_node(0.02, 0, 3, shop="books", name="Quill")
    after.add_node(0.02, 0, 3, shop="books", name="Quill", brand__wikidata="Q2")  # Only tagged.
    before.add_node(0.03, 0, 4, **NOOK)
    after.add_node(0.03, 0, 4, shop="books", name="Quill", brand__wikidata="Q2")  # Rebranded.
    before.add_node(0.04, 0, 5, **NOOK)
    after.add_node(0.04, 0, 5, **NOOK)
    after.add_node(0.0404, 0, 6, **NOOK)  # An adjacent second store.
    build_town(store, after, as_of=LATER)
    with pytest.raises(sitekg.InputError, match="--as-of"):
        sitekg.changes(store, "town")
    build_town(store, before, as_of=EARLIER)
    assert [(c.brand, c.change, c.poi) for c in sitekg.changes(store, "town")] == [
        ("Nook", "closed", "node/4"),
        ("Nook", "opened", "node/6"),
        ("Quill", "opened", "node/4"),
    ]
    changes = sitekg.changes(store, "town", EARLIER, LATER, brand="quill")
    assert changes.to_polars()["poi"].to_list() == ["node/4"]
    assert changes.__geo_interface__["features"][0]["geometry"] == {
        "type": "Point",
        "coordinates": [changes[0].lon, changes[0].lat],
    }
