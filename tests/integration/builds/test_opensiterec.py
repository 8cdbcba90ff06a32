import json

import pytest
import shapely

import sitekg
from kg_build.sources.opensiterec import files
from kg_core.io.downloads import compute_blob_id
from tests.support.processes import run_mock_server

SITES = """ID,Name,Brand,Latitude,Longitude,cate_1,cate_2,cate_3,brand:wikidata,Region_ID,Region,BA_ID,BA
11,Café A,A,0.005,0.005,food_and_beverage,beverage_shop,alchoholic_beverage_shop,Q1;Q2,0,West,0.0,Left
12,NA,NA,0.005,0.015,life_service,general_service,security,,1,East,1.0,Right
13,B,B,0.006,0.016,life_service,government_service,security,,1,East,,
"""
BRANDS = """Brand,Competitive,Related
ja:A,['B'],"['NA', 'Gone']"
B,[],[]
"""


def make_outlines(*wests):
    features = [
        {
            "type": "Feature",
            "properties": {},
            "geometry": shapely.box(x, 0, x + 0.01, 0.01).__geo_interface__,
        }
        for x in wests
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


@pytest.fixture
def source_directory(tmp_path):
    city_directory = tmp_path / "published" / "Chicago"
    city_directory.mkdir(parents=True)
    (city_directory / "Chicago_KG_plus.csv").write_text(SITES)
    (city_directory / "Chicago_brands.csv").write_text(BRANDS)
    (city_directory / "Chicago_Region.geojson").write_text(make_outlines(0, 0.01))
    (city_directory / "Chicago_BA.geojson").write_text(make_outlines(0.05, 0.01, 0))
    return city_directory.parent


def import_city(store, source_directory, **options):
    report = sitekg.import_opensiterec(store, "Chicago", source_directory, **options)
    return store.get_snapshot().read_city("chicago"), report


def test_import_reads_edited_directory(store, source_directory):
    city, report = import_city(store, source_directory)
    assert city.pois.select("id", "brand", "category", "region", "area").rows() == [
        ("11", "A", "alcoholic_beverage_shop", "0", "2"),
        ("12", "NA", "shelter", "1", "1"),
        ("13", "B", "security", "1", None),
    ]
    assert city.areas["name"].to_list() == ["0", "Right", "Left"]
    assert city.brands["wikidata"].to_list() == ["Q1", None, None]
    assert city.competitive.rows() == [("A", "B"), ("B", "A")]
    assert city.related.rows() == [("A", "NA"), ("NA", "A")]
    assert city.sources["date"].to_list() == ["2022-12-01"]
    assert ["Gone"] in [note.subjects for note in report.notes]


@pytest.mark.parametrize(
    "content",
    [
        SITES.replace("\n", "\r\n").encode("utf-8-sig"),
        SITES.replace(",", "\t").encode("utf-16"),
        SITES.replace("Q1;Q2", "Q1").replace(",", ";").replace(".", ",").encode(),
        ("Our sites\n\n" + SITES.replace("\n12", "\n,,,\n\n12") + "\n,,\n").encode(),
        SITES.replace("Latitude,Longitude", " LATITUDE ,longitude").encode(),
    ],
    ids=["windows", "unicode text", "semicolons", "title and blank rows", "header case"],
)
def test_import_file_variants_give_same_graph(store, source_directory, content):
    import_city(store, source_directory)
    expected_digest = store.get_snapshot().get_build("chicago").digest
    (source_directory / "Chicago/Chicago_KG_plus.csv").write_bytes(content)
    import_city(store, source_directory)
    assert store.get_snapshot().get_build("chicago").digest == expected_digest


def test_import_non_utf8_file_requires_encoding(store, source_directory):
    (source_directory / "Chicago/Chicago_KG_plus.csv").write_bytes(SITES.encode("cp1252"))
    with pytest.raises(sitekg.InputError, match=r"line 2.*--encoding"):
        import_city(store, source_directory)
    assert (
        import_city(store, source_directory, encoding="windows-1252")[0].pois["name"][0] == "Café A"
    )


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("KG_plus.csv", "", "no header row"),
        ("KG_plus.csv", SITES.replace("Brand,", "Chain,"), "columns: Brand"),
        ("KG_plus.csv", SITES[:-20], "line 4: Region_ID"),
        ("KG_plus.csv", SITES.replace(",1,East", ",7,East"), "line 3: Region_ID"),
        ("KG_plus.csv", SITES.replace("0.006", "north"), "line 4: Latitude"),
        ("KG_plus.csv", SITES.replace("0.006", "139.7"), "swapped"),
        ("KG_plus.csv", SITES.replace("13,B", "12,B"), "must not repeat"),
        ("brands.csv", BRANDS.replace("['B']", "__import__('os')"), "line 2: expected a list"),
        ("Region.geojson", make_outlines(0, 0.01)[:-30], "cut short"),
    ],
)
def test_import_invalid_file_names_cause_and_leaves_store_unchanged(
    store, source_directory, file, content, cause
):
    import_city(store, source_directory)
    snapshot_name = store.get_snapshot().name
    (source_directory / f"Chicago/Chicago_{file}").write_text(content)
    with pytest.raises(sitekg.InputError, match=cause):
        import_city(store, source_directory)
    assert store.get_snapshot().name == snapshot_name


def test_import_download_is_verified_and_cached(store, source_directory, monkeypatch, tmp_path):
    contents = {
        f"/Chicago/{file.name}": file.read_bytes()
        for file in (source_directory / "Chicago").iterdir()
    }
    monkeypatch.setattr(
        files, "BLOB_IDS", {p.split("/")[2]: compute_blob_id(b) for p, b in contents.items()}
    )
    monkeypatch.setenv("SITEKG_CACHE", str(tmp_path / "cache"))
    corruption = [b" "]
    with run_mock_server(lambda path: (200, {}, contents[path] + b"".join(corruption))) as (
        url,
        requests,
    ):
        monkeypatch.setenv("SITEKG_OPENSITEREC_URL", url)
        with pytest.raises(sitekg.DownloadError, match="checksum"):
            import_city(store, None)
        corruption.clear()
        assert import_city(store, None)[0].pois.height == 3
        assert import_city(store, None)[0].pois.height == 3
        assert len(requests) == 1 + 4
    next((tmp_path / "cache").rglob("*_brands.csv")).write_text("damaged")
    with pytest.raises(sitekg.DownloadError, match="give their directory"):
        import_city(store, None)
