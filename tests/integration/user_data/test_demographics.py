"""Region data with its own geometry. The city has three square regions, side by side."""

import numpy as np
import polars as pl
import pytest
import rasterio
import shapely

import sitekg
from kg_services.demographics import get_demographics
from tests.support.cities import CELL, make_city
from tests.support.spatial_files import write_features
from tests.support.stores import read_city, write_file

SITES = [("Nook", 0), ("Nook", 1), ("Other", 1)]


def make_strip(west, east):
    return shapely.box(west * CELL, 0, east * CELL, CELL)


TRACTS = [make_strip(0, 1.5), make_strip(1.5, 4)]
FIELDS = {"GEOID": ["06001000100", "06001000200"], "population": [300, 1000], "income": [20, 40]}
EXPECTED = {"population": [200, 300, 400], "income": [20, 30, 40]}


@pytest.fixture
def city_store(store):
    store.put_city(make_city(SITES))
    return store


def read_measures(store):
    groups = read_city(store).measures.sort("region").group_by("name")
    return {name: pytest.approx(rows["value"].to_list()) for (name,), rows in groups}


def compute_values(store, *polygons):
    values = get_demographics(store.get_snapshot(), "testville").compute_values(polygons)
    return {name: pytest.approx(column.tolist(), nan_ok=True) for name, column in values.items()}


def write_tracts(path, fields=FIELDS):
    write_features(path, TRACTS, fields)
    return path


def write_raster(path, values, height=1, **options):
    """Write cells of half a region's width and its whole height, from the city's western edge."""
    bands = np.array(values, np.float32)[:, None].repeat(height, axis=1)
    profile = {"width": bands.shape[2], "height": height, "count": len(bands), "dtype": "float32"}
    transform = rasterio.Affine(CELL / 2, 0, 0, 0, -CELL, CELL)
    with rasterio.open(
        path, "w", crs="EPSG:4326", transform=transform, **profile, **options
    ) as file:
        file.write(bands)
    return path


def test_add_region_data_polygons_are_apportioned_and_survive_a_rebuild(city_store, tmp_path):
    summary = sitekg.add_region_data(city_store, "testville", write_tracts(tmp_path / "t.gpkg"))
    assert read_measures(city_store) == EXPECTED
    assert "900 in all, and the file has 1,300" in " ".join(summary.notes)
    assert compute_values(city_store, make_strip(1.25, 1.5), make_strip(3.5, 9)) == {
        "population": [50, 200],
        "income": [20, 40],
    }
    (tmp_path / "t.gpkg").unlink()
    city_store.put_city(make_city(SITES, 4))
    assert read_measures(city_store)["population"] == [200, 300, 400, 400]


def test_add_region_data_wkt_column_gives_the_same_figures(city_store):
    frame = pl.DataFrame(FIELDS | {"geometry": [tract.wkt for tract in TRACTS]})
    sitekg.add_region_data(city_store, "testville", frame, name="tracts")
    assert read_measures(city_store) == EXPECTED


def test_add_region_data_table_joins_its_geometry_file_by_key(city_store, tmp_path):
    pieces = [make_strip(0, 1), make_strip(1, 1.5), TRACTS[1]]
    fields = {"id": ["1", "2", "3"], "GEOID": ["06001000100", "06001000100", "06001000200"]}
    write_features(tmp_path / "t.gpkg", pieces, fields)
    text = (
        "id,GEO_ID,population,income\n1,1400000US06001000200,1000,40\n"
        "2,1400000US06001000100,300,20\n3,1400000US06001000900,5,5\n"
    )
    summary = sitekg.add_region_data(
        city_store, "testville", write_file(tmp_path / "t.csv", text), geometry=tmp_path / "t.gpkg"
    )
    assert read_measures(city_store) == EXPECTED
    assert summary.outside == [4]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("code,population\nA,1\nB,2\n", "geometry_key=FIELD"),
        ("GEOID,population\n6001000100,1\n6001000200,2\n6001000100,3\n", "repeats that of line 2"),
    ],
)
def test_add_region_data_unusable_join_is_refused(city_store, tmp_path, text, cause):
    table, geometry = write_file(tmp_path / "t.csv", text), write_tracts(tmp_path / "t.gpkg")
    with pytest.raises(sitekg.InputError, match=cause):
        sitekg.add_region_data(city_store, "testville", table, geometry=geometry)


@pytest.mark.parametrize("suffix", [".csv", ".geojson"])
def test_add_region_data_points_are_summed_and_averaged(city_store, tmp_path, suffix):
    lons, fields = [0.002, 0.004, 0.025], {"jobs": [5, 7, 9], "rent": [10, 30, 50]}
    path = tmp_path / f"points{suffix}"
    if suffix == ".csv":
        pl.DataFrame({"lon": lons, "lat": 0.005} | fields).write_csv(path)
    else:
        write_features(path, [shapely.Point(lon, 0.005) for lon in lons], fields)
    sitekg.add_region_data(city_store, "testville", path)
    assert read_measures(city_store) == {"jobs": [12, 0, 9], "rent": [20, 50]}


def test_add_region_data_coordinates_override_a_key_that_contradicts_them(city_store, tmp_path):
    text = "name,lat,lon,jobs\nCell 0,.005,.025,9\nCell 1,.005,.005,5\nCell 2,.005,.015,7\n"
    sitekg.add_region_data(city_store, "testville", write_file(tmp_path / "p.csv", text))
    assert read_measures(city_store) == {"jobs": [5, 7, 9]}


def test_add_region_data_unclear_column_is_refused_until_named(city_store, tmp_path):
    path = write_tracts(tmp_path / "t.gpkg", {"P1": [300, 1000], "P2": [1, 2], "ALAND": [4, 5]})
    with pytest.raises(sitekg.InputError, match=r"Is each of 'P1', 'P2' in .* a count"):
        sitekg.add_region_data(city_store, "testville", path)
    with pytest.raises(sitekg.InputError, match="both --count and --mean"):
        sitekg.add_region_data(city_store, "testville", path, count="P1", mean="p1")
    sitekg.add_region_data(city_store, "testville", path, count="p1")
    assert read_measures(city_store) == {"P1": EXPECTED["population"]}


def test_add_region_data_geometry_of_another_city_is_refused(city_store, tmp_path):
    path = write_file(tmp_path / "p.csv", "lat,lon,population\n41.8,-87.6,5\n")
    with pytest.raises(sitekg.InputError, match="overlaps a region"):
        sitekg.add_region_data(city_store, "testville", path)


@pytest.mark.parametrize(("kind", "expected"), [("count", [3, 4, 11]), ("mean", [1.5, 4, 5.5])])
def test_add_region_data_raster_gives_the_named_measure(city_store, tmp_path, kind, expected):
    path = write_raster(tmp_path / "r.tif", [[1, 2, -200, 4, 5, 6]], nodata=-200)
    sitekg.add_region_data(city_store, "testville", path, **{kind: ["people"]})
    assert read_measures(city_store) == {"people": expected}


def test_add_region_data_large_raster_is_read_around_the_city(city_store, tmp_path):
    path = write_raster(tmp_path / "r.tif", [np.arange(600)], height=1000)
    sitekg.add_region_data(city_store, "testville", path, count="people")
    assert read_measures(city_store) == {"people": [1, 5, 9]}


def test_add_region_data_unusable_raster_is_refused(city_store, tmp_path):
    for path, options, cause in (
        (write_raster(tmp_path / "a.tif", [[1, 2]]), {}, "--count NAME"),
        (write_raster(tmp_path / "b.tif", [[1, -200]]), {"count": "people"}, "NoData"),
        (write_raster(tmp_path / "c.tif", [[1], [2]]), {"count": "people"}, "'band 1', 'band 2'"),
        (write_file(tmp_path / "d.tif", "text"), {"count": "people"}, "not a GeoTIFF"),
    ):
        with pytest.raises(sitekg.InputError, match=cause):
            sitekg.add_region_data(city_store, "testville", path, **options)


def test_demographics_keyed_data_is_interpolated_from_its_outlines(city_store, tmp_path):
    text = "region,lat,lon,population,visits,other\nCell 0,.005,.005,100,10,1\nCell 1,.005,.015,300,30,3\n"
    sitekg.add_region_data(
        city_store, "testville", write_file(tmp_path / "k.csv", text), count="visits"
    )
    demographics = get_demographics(city_store.get_snapshot(), "testville")
    assert demographics.count_names == ["population", "visits"]
    assert demographics.population_name == "population"
    assert compute_values(city_store, make_strip(0.5, 1.5), make_strip(2.5, 3)) == {
        "population": [200, np.nan],
        "visits": [20, np.nan],
        "other": [2, np.nan],
    }


def test_demographics_later_dataset_replaces_only_its_own_area(city_store, tmp_path):
    sitekg.add_region_data(city_store, "testville", write_tracts(tmp_path / "t.gpkg"))
    update = write_file(tmp_path / "k.csv", "region,population\nCell 1,7\n")
    sitekg.add_region_data(city_store, "testville", update)
    assert read_measures(city_store)["population"] == [200, 7, 400]
    regions = [make_strip(west, west + 1) for west in range(3)]
    assert compute_values(city_store, *regions)["population"] == [200, 7, 400]


def test_demographics_removed_dataset_is_gone(city_store, tmp_path):
    sitekg.add_region_data(city_store, "testville", write_tracts(tmp_path / "t.gpkg"))
    assert compute_values(city_store, make_strip(0, 1))
    city_store.remove_addition("testville", "t.gpkg")
    assert compute_values(city_store, make_strip(0, 1)) == {}
