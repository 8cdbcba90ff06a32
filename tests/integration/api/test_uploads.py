"""Uploads, dry runs, commits and removals over REST."""

import csv
import stat
import zipfile

import numpy as np
import pytest
import rasterio
import shapely
from fastapi.testclient import TestClient

import sitekg
from kg_services.uploads import workspace
from tests.support.cities import make_city
from tests.support.processes import run_server, wait_until
from tests.support.spatial_files import write_features

DATASETS = "/v1/cities/testville/datasets"
BRANDS = "/v1/cities/testville/brands"
# The city's stores of A are at (0.002, 0.002) and (0.0157, 0.0043), as longitude and latitude.
STORE_LIST = b"""name,brand,lat,lon,status
Known,A,0.002,0.0021,Open
Fresh,A,0.005,0.025,Open
Fresh,A,0.005,0.025,Open
Former,A,0.008,0.008,Closed
Remote,A,40,50,Open
Broken,A,none,0.01,Open
"""
OWN_LIST = b"name,brand,lat,lon\nSecret Site,Ours,0.005,0.025\n"
CELLS = [shapely.box(0, 0, 0.02, 0.01), shapely.box(0.02, 0, 0.03, 0.01)]
DECLARATION = {"files": [{"name": "a.csv", "size": 3}]}


@pytest.fixture
def town(store):
    store.put_city(make_city([("A", 0), ("A", 1), ("B", 1)]))
    return store


@pytest.fixture
def client(town):
    app = sitekg.create_app(town, allow_writes=True)
    with TestClient(app, base_url="http://localhost") as client:
        yield client


def upload_files(client, files):
    declared = [{"name": name, "size": len(content)} for name, content in files.items()]
    upload = client.post("/v1/uploads", json={"files": declared}).raise_for_status().json()
    for index, content in enumerate(files.values()):
        client.put(f"/v1/uploads/{upload['id']}/files/{index}", content=content).raise_for_status()
    return upload["id"]


def wait_for_job(client, response):
    url = f"/v1/jobs/{response.raise_for_status().json()['id']}"

    def get_finished_job():
        job = client.get(url).raise_for_status().json()
        return job if job["status"] in ("succeeded", "failed") else None

    return wait_until(get_finished_job)


def run_dry(client, upload_id, kind="stores", **options):
    options |= {"upload": upload_id, "kind": kind}
    return wait_for_job(client, client.post(f"{DATASETS}?dry_run=1", json=options))["result"]


def commit_upload(client, upload_id, kind="stores", **options):
    options |= {"upload": upload_id, "kind": kind}
    return wait_for_job(client, client.post(DATASETS, json=options))


def list_dataset_names(client):
    return [dataset["name"] for dataset in client.get(DATASETS).json()["datasets"]]


def read_upload_files(store):
    return b"".join(path.read_bytes() for path in store.path.glob("uploads/**/*.*"))


def test_dry_run_previews_and_classifies_every_row_and_changes_nothing(client, town):
    snapshot_name = town.get_snapshot().name
    upload_id = upload_files(client, {"ours.csv": STORE_LIST})
    result = run_dry(client, upload_id)
    assert result["table"]["rows"][0] == ["Known", "A", "0.002", "0.0021", "Open"]
    assert result["table"]["columns"] == {name: name for name in result["table"]["headers"]}
    assert {
        item["outcome"]: [row["line"] for row in item["rows"]]
        for item in result["review"]["outcomes"]
    } == {
        "matched": [2],
        "new": [3],
        "repeated": [4],
        "closed": [5],
        "outside": [6],
        "unreadable": [7],
        "missing": [None],
    }
    matches = client.get(f"/v1/uploads/{upload_id}/matches").content.decode("utf-8-sig")
    assert [row["line"] for row in csv.DictReader(matches.splitlines())] == [*"234567", ""]
    assert town.get_snapshot().name == snapshot_name


def test_commit_and_removal_change_cached_answers_at_once_and_leave_no_data(client, town):
    assert "Ours" not in client.get(BRANDS).text
    upload_id = upload_files(client, {"ours.csv": OWN_LIST})
    run_dry(client, upload_id)
    assert {stat.S_IMODE(path.stat().st_mode) for path in town.path.glob("uploads/*")} == {
        0o700,
        0o600,
    }
    job = commit_upload(client, upload_id, name="../a/b")
    assert job["result"] == {"name": "../a/b", "added": 1, "matched": 0}
    assert "Writing the graph" in job["steps"]
    assert "Ours" in client.get(BRANDS).text
    assert b"Secret" not in read_upload_files(town)
    assert list_dataset_names(client) == ["../a/b"]
    assert wait_for_job(client, client.delete(DATASETS, params={"name": "b"}))["status"] == "failed"
    wait_for_job(client, client.delete(DATASETS, params={"name": "../a/b"}))
    assert "Ours" not in client.get(BRANDS).text
    wait_until(lambda: not list(town.path.glob("additions/*")))


def test_commit_replaces_a_dataset_only_with_replace(client):
    commit_upload(client, upload_files(client, {"ours.csv": STORE_LIST}))
    upload_id = upload_files(client, {"ours.csv": OWN_LIST})
    assert run_dry(client, upload_id)["review"]["summary"]["replaced_rows"] == 5
    assert "already a dataset named 'ours.csv'" in commit_upload(client, upload_id)["error"]
    assert commit_upload(client, upload_id, replace=True)["status"] == "succeeded"
    assert [dataset["rows"] for dataset in client.get(DATASETS).json()["datasets"]] == [1]


@pytest.mark.parametrize("name", ["../../store.json.csv", "/etc/a\\1.csv", "<b>店$(x)", "a.dat"])
def test_file_name_is_text_and_unknown_headers_can_be_mapped(client, town, name):
    upload_id = upload_files(client, {name: b"Laden;Oben;Seite\nEins;0,005;0,025\n"})
    result = run_dry(client, upload_id)
    assert result["error"].startswith(f"{name} has no header row")
    assert result["table"]["headers"] == ["Laden", "Oben", "Seite"]
    assert {path.parent.name for path in town.path.parent.rglob("*.[tcd][xsa][tv]")} == {upload_id}
    columns = {"name": "Laden", "lat": "Oben", "lon": "Seite"}
    assert commit_upload(client, upload_id, columns=columns)["result"]["name"] == name


@pytest.mark.parametrize("suffix", [".xlsx", ".gpkg", ".geojson", ".zip", ".parquet", ".tif"])
def test_error_of_a_corrupt_file_names_the_users_file(client, town, suffix):
    upload_id = upload_files(client, {f"mine{suffix}": b"{ not this format"})
    error = run_dry(client, upload_id, "region-data")["error"]
    assert f"mine{suffix}" in error
    assert upload_id not in error
    assert str(town.path) not in error


@pytest.mark.parametrize("is_zipped", [False, True])
def test_table_with_shapefile_outlines_adds_only_the_chosen_measures(
    client, town, tmp_path, is_zipped
):
    write_features(tmp_path / "zones.shp", CELLS, {"zone": ["West", "East"]})
    files = {path.name: path.read_bytes() for path in tmp_path.glob("zones.*")}
    if is_zipped:
        with zipfile.ZipFile(tmp_path / "zones.zip", "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        files = {"zones.zip": (tmp_path / "zones.zip").read_bytes()}
    table = b"zone,population,visits,income\nWest,100,40,7\nEast,30,6,9\n"
    upload_id, geometry = upload_files(client, {"t.csv": table}), upload_files(client, files)
    result = run_dry(client, upload_id, "region-data", geometry=geometry)
    assert result["error"].startswith("Is 'visits' in t.csv a count")
    assert result["table"]["measures"] == {
        "population": "count",
        "visits": "unclear",
        "income": "mean",
    }
    assert (result["table"]["columns"], result["table"]["geometry_fields"]) == (
        {"region": "zone"},
        ["zone"],
    )
    options = {"geometry": geometry, "measures": {"visits": "count", "income": "mean"}}
    review = run_dry(client, upload_id, "region-data", **options)["review"]
    assert review["values"] == {
        "visits": pytest.approx([20, 20, 6], 1e-3),
        "income": pytest.approx([7, 7, 9]),
    }
    assert not [note for note in review["summary"]["notes"] if "population" in note]
    commit_upload(client, upload_id, "region-data", **options)
    assert sitekg.region(town, "testville", "0").data == pytest.approx(
        {"visits": 20, "income": 7}, 1e-3
    )


def test_column_that_is_left_out_is_not_parsed(client):
    table = b"region_id,rent,visits\n0,5,1\n1,6,2\n2,7,12 or 13\n"
    upload_id = upload_files(client, {"t.csv": table})
    assert "12 or 13" in run_dry(client, upload_id, "region-data")["error"]
    result = run_dry(client, upload_id, "region-data", measures={"rent": "mean"})
    assert result["review"]["values"] == {"rent": [5, 6, 7]}


def test_raster_band_takes_the_name_of_its_measure(client, tmp_path):
    profile = {"width": 3, "height": 1, "count": 1, "dtype": "float32", "crs": "EPSG:4326"}
    transform = rasterio.Affine(0.01, 0, 0, 0, -0.01, 0.01)
    with rasterio.open(tmp_path / "a.tif", "w", transform=transform, **profile) as raster:
        raster.write(np.array([[[1, 2, 3]]], "float32"))
    upload_id = upload_files(client, {"Grid.TIF": (tmp_path / "a.tif").read_bytes()})
    assert run_dry(client, upload_id, "region-data")["table"]["measures"] == {"band 1": "unclear"}
    result = run_dry(client, upload_id, "region-data", measures={"people": "count"})
    assert result["review"]["values"] == {"people": pytest.approx([1, 2, 3], 1e-3)}


@pytest.mark.parametrize(
    ("sizes", "expected_status", "expected_text"),
    [
        ({"a.csv": (500 << 20) + 1}, 413, "500 MB"),
        ({"a.gpkg": (2 << 30) + 1}, 413, "2,048 MB"),
        ({"a.shp": 1}, 400, "one part of a Shapefile"),
        ({"a.dbf": 1}, 400, "Choose one file"),
        ({"a.csv": 1, "b.csv": 1}, 400, "a.csv, b.csv"),
    ],
)
def test_unusable_files_are_refused_before_their_content(
    client, sizes, expected_status, expected_text
):
    files = [{"name": name, "size": size} for name, size in sizes.items()]
    response = client.post("/v1/uploads", json={"files": files})
    assert (response.status_code, expected_text in response.text) == (expected_status, True)


def test_content_must_have_its_declared_size_and_cannot_change(client):
    upload_id = client.post("/v1/uploads", json=DECLARATION).json()["id"]
    url = f"/v1/uploads/{upload_id}/files/0"
    assert client.put(url, content=iter([b"ab", b"cd"])).status_code == 413
    assert client.put(url, content=b"ab").status_code == 400
    assert "not been uploaded completely" in commit_upload(client, upload_id)["error"]
    assert [client.put(url, content=b"abc").status_code for _ in range(2)] == [204, 400]


def test_cancelled_and_expired_uploads_are_deleted_with_their_dry_runs(client, town, monkeypatch):
    upload_ids = [upload_files(client, {"ours.csv": OWN_LIST}) for _ in range(2)]
    for upload_id in upload_ids:
        run_dry(client, upload_id)
    client.delete(f"/v1/uploads/{upload_ids[0]}").raise_for_status()
    assert {path.name[:32] for path in town.path.glob("uploads/*")} == {upload_ids[1]}
    monkeypatch.setattr(workspace, "EXPIRY_SECONDS", -1)
    client.post("/v1/uploads", json=DECLARATION)
    assert b"Secret" not in read_upload_files(town)
    response = client.post(DATASETS, json={"upload": upload_ids[1], "kind": "stores"})
    assert (response.status_code, "expired" in response.text) == (404, True)


@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [
        ({"Origin": "http://localhost"}, 201),
        ({"Origin": "https://proxy.test", "Sec-Fetch-Site": "same-origin"}, 201),
        ({"Origin": "https://other.test"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://rebound.test", "Host": "rebound.test"}, 400),
        ({"Content-Type": "text/plain"}, 415),
    ],
)
def test_write_is_accepted_only_from_the_own_origin(client, headers, expected_status):
    assert (
        client.post("/v1/uploads", json=DECLARATION, headers=headers).status_code == expected_status
    )


@pytest.mark.parametrize(
    ("options", "headers", "expected_status"),
    [
        ({}, {}, 403),
        ({"allow_writes": True, "token": "a-long-secret"}, {}, 401),
        ({"allow_writes": True, "allow_origins": ["*"]}, {"Origin": "https://other.test"}, 403),
    ],
)
def test_every_write_route_needs_the_flag_the_token_and_the_origin(
    town, options, headers, expected_status
):
    paths = sitekg.create_app(town, allow_writes=True).openapi()["paths"]
    routes = [
        (method, path.format(city="testville", upload_id="0" * 32, index=0))
        for path, operations in paths.items()
        for method, operation in operations.items()
        if method != "get" and "Datasets" in operation["tags"]
    ]
    assert len(routes) == 5
    client = TestClient(sitekg.create_app(town, **options), base_url="http://localhost")
    for method, path in routes:
        response = client.request(method, path, json=DECLARATION, headers=headers)
        assert response.status_code == expected_status, path
    assert not (town.path / "uploads").exists()


def test_allow_writes_is_refused_where_it_is_unsafe_or_impossible(town):
    with pytest.raises(sitekg.InputError, match="--public"):
        sitekg.create_app(town, allow_writes=True, public=True, include_private=True)
    with pytest.raises(sitekg.InputError, match="DNS rebinding"):
        sitekg.create_app(town, allow_writes=True, allow_hosts=["*"])
    with pytest.raises(sitekg.InputError, match="read-only"):
        sitekg.serve(sitekg.Store(town.path, read_only=True), port=0, allow_writes=True)


def test_job_and_upload_are_visible_from_another_worker(client, town):
    other = TestClient(sitekg.create_app(town, allow_writes=True), base_url="http://localhost")
    assert "Ours" not in client.get(BRANDS).text
    options = {"upload": upload_files(client, {"ours.csv": OWN_LIST}), "kind": "stores"}
    assert wait_for_job(client, other.post(DATASETS, json=options))["status"] == "succeeded"
    assert "Ours" in client.get(BRANDS).text


def test_server_with_workers_commits_and_deletes_its_uploads_on_exit(town):
    with run_server(town, "--allow-writes", "--workers", 2) as client:
        client.headers["Connection"] = "close"  # So that any worker can take each request.
        commit_upload(client, upload_files(client, {"ours.csv": OWN_LIST}))
        assert all(list_dataset_names(client) == ["ours.csv"] for _ in range(6))
        upload_files(client, {"pending.csv": OWN_LIST})
    assert list(town.path.glob("uploads/*")) == []
    assert town.remove_addition("testville", "ours.csv") == "ours.csv"
