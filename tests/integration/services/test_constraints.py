import pyproj
import pytest
import shapely

import sitekg
from sitekg import Limits
from tests.support.cities import make_city

BRAND = "Blue Heron Coffee"
GEOD = pyproj.Geod(ellps="WGS84")


def rank_regions(store, **limits):
    return sitekg.recommend(store, "sampleton", BRAND, top=256, limits=Limits(**limits)).regions


def test_limits_with_area_or_any_polygon_type_keep_the_same_regions_in_order(sample_store):
    expected = [region for region in rank_regions(sample_store) if region.district == "Harbour"]
    assert expected
    box = shapely.box(-30, 10, -29.968, 10.032)
    for limits in (
        {"area": "harbour"},
        {"polygon": box},
        {"polygon": box.wkt},
        {"polygon": shapely.to_geojson(box)},
    ):
        region_ids = [region.region_id for region in rank_regions(sample_store, **limits)]
        assert region_ids == [region.region_id for region in expected]


def test_min_distance_is_measured_to_the_nearest_edge(sample_store, sample):
    allowed_ids = {region.region_id for region in rank_regions(sample_store, min_distance=700)}
    stores = sample.pois.filter(brand=BRAND).select("lon", "lat").to_numpy()
    for region_id, outline in sample.regions.select("id", "outline").rows():
        bounds = shapely.from_wkt(outline).bounds
        metres = GEOD.inv(*stores.T, *stores.clip(bounds[:2], bounds[2:]).T)[2].min()
        assert abs(metres - 700) < 1 or (region_id in allowed_ids) == (metres > 700)


def test_where_with_region_data_filters_regions(store, tmp_path):
    store.put_city(make_city([("A", 0)], 4))
    (tmp_path / "rents.csv").write_text("region_id,Median rent\n1,10\n2,20\n")
    sitekg.add_region_data(store, "testville", tmp_path / "rents.csv")
    limits = Limits(where=["median_rent < 20", "Median rent>=1"])
    ranking = sitekg.recommend(store, "testville", "A", limits=limits)
    assert [region.region_id for region in ranking.regions] == ["1"]


@pytest.mark.parametrize(
    ("limits", "message"),
    [({"area": "Harbor"}, "Harbour"), ({"where": ["income > 1"]}, "add region-data")],
)
def test_limits_with_unknown_name_raise_not_found(sample_store, limits, message):
    with pytest.raises(sitekg.NotFoundError, match=message):
        rank_regions(sample_store, **limits)
