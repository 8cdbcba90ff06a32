import pickle

import pytest

from kg_build.readers.sites import read_sites
from kg_core.errors import InputError
from tests.support.extracts import OsmBuilder


@pytest.fixture
def extract(tmp_path):
    builder = OsmBuilder()
    street = {"addr__street": "North Oak Street"}
    builder.add_node(0.01, 0.02, addr__housenumber="1", **street)
    builder.add_way(
        [(1, 1), (1.0002, 1), (1.0002, 1.0002), (1, 1.0002)], addr__housenumber="2", **street
    )
    for lon, postcode in ((0.1, "11111"), (0.2, "22222")):
        builder.add_node(lon, 0, addr__housenumber="3", addr__postcode=postcode, **street)
    (tmp_path / "town.osm").write_text(builder.format_xml())
    return tmp_path / "town.osm"


def write_file(tmp_path, text):
    (tmp_path / "sites.csv").write_text(text)
    return tmp_path / "sites.csv"


def test_read_sites_keeps_every_other_column_as_typed(tmp_path):
    text = "name,address,lat,lon,status,brand,zip\nA,1 Oak St,1.5,2.5,closed,Nook,00123\n"
    (site,) = pickle.loads(pickle.dumps(read_sites(write_file(tmp_path, text))))
    assert site == ("A", 2.5, 1.5)
    assert site.columns == {
        "address": "1 Oak St",
        "status": "closed",
        "brand": "Nook",
        "zip": "00123",
    }


def test_read_sites_with_only_addresses_and_no_extract_names_the_option(tmp_path):
    with pytest.raises(InputError, match="`addresses`, an OSM extract"):
        read_sites(write_file(tmp_path, "name,address\nA,1 N Oak St\n"))


def test_read_sites_with_addresses_locates_single_matches_and_reports_others(
    tmp_path, extract, caplog
):
    text = "address,ZIP\n1 N Oak St,\n2 N Oak St,\n3 N Oak St,\n3 N Oak St,22222\n"
    sites = read_sites(write_file(tmp_path, text), addresses=extract)
    assert sites == [
        ("1 N Oak St", 0.01, 0.02),
        ("2 N Oak St", 1.0001, 1.0001),
        ("3 N Oak St", 0.2, 0),
    ]
    assert sites[2].columns["matched_address"] == "3 North Oak Street, 22222"
    assert "line 4: it is ambiguous" in caplog.text


def test_read_sites_with_coordinates_uses_an_address_only_where_they_are_blank(tmp_path, extract):
    text = "name,address,lat,lon\nA,1 N Oak St,,\nB,1 N Oak St,5.5,6.5\nC,1 N Oak St,north,6.5\n"
    sites = read_sites(write_file(tmp_path, text), addresses=extract)
    assert sites == [("A", 0.01, 0.02), ("B", 6.5, 5.5)]


def test_read_sites_with_no_located_address_is_refused(tmp_path, extract):
    with pytest.raises(InputError, match=r"No address .* line 2: .*not this house number"):
        read_sites(write_file(tmp_path, "name,address\nA,9 N Oak St\n"), addresses=extract)


def test_read_sites_with_addresses_under_another_header_names_the_option(tmp_path, extract):
    path = write_file(tmp_path, "name,location\nA,1 N Oak St\n")
    with pytest.raises(InputError, match="--column address=HEADER"):
        read_sites(path, addresses=extract)
    assert read_sites(path, addresses=extract, columns={"address": "location"})[0][1] == 0.01


def test_read_sites_from_a_plan_names_each_by_its_region(tmp_path):
    text = "rank,region,lat,lon\n1,Old Town,1.5,2.5\n2,,1.5,2.6\n"
    assert [site[0] for site in read_sites(write_file(tmp_path, text))] == ["Old Town", "line 3"]
