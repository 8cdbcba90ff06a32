"""Inspecting and filling stores in tests."""

import gzip
import io
import zipfile

import polars as pl

import sitekg

BRAND_NAMES = "SELECT ?name { [] a skg:Brand ; rdfs:label ?name } ORDER BY ?name"


def query_brand_names(store, **options):
    return [row["name"] for row in sitekg.query(store, BRAND_NAMES, **options)]


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def write_store_list(path, *names, lon=0.025):
    """Write one store per name, each in its own spot of the region at `lon`."""
    rows = (f"{name},{0.001 + 0.002 * index},{lon}\n" for index, name in enumerate(names))
    return write_file(path, "name,lat,lon\n" + "".join(rows))


def read_city(store, city="testville"):
    return store.get_snapshot().read_city(city)


def list_dataset_names(store):
    return sitekg.cities(store)[0].added


def find_files_containing(store, text):
    """Return the files outside `indexes/` that hold `text` once they are decompressed."""
    matches = []
    for path in store.path.rglob("*"):
        if not path.is_file() or "indexes" in path.parts:
            continue
        data = path.read_bytes()
        payload = data[4:] if path.suffix == ".cache" else data
        if payload.startswith(b"PAR1"):
            data = pl.read_parquet(io.BytesIO(payload)).write_json().encode()
        elif payload.startswith(b"\x1f\x8b"):
            data = gzip.decompress(payload)
        elif payload.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(payload)) as archive:
                data = b"".join(map(archive.read, archive.namelist()))
        if any(text.lower().encode(codec) in data.lower() for codec in ("utf-8", "utf-32-le")):
            matches.append(path)
    return matches
