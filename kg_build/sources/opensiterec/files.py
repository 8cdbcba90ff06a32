"""Locating a city's OpenSiteRec files, in a directory or at a pinned upstream commit."""

import os
from pathlib import Path

from kg_core.errors import InputError
from kg_core.io.downloads import download_file, get_cache_directory

CITIES = ("Chicago", "NYC", "Singapore", "Tokyo")
REPOSITORY = "https://github.com/HestiaSky/OpenSiteRec"
COMMIT = "fca56692e3d6b58599f84c5ce99d54faaca9b904"
DATA_DATE = "2022-12-01"

_BASE_URL = f"https://raw.githubusercontent.com/HestiaSky/OpenSiteRec/{COMMIT}"
BLOB_IDS = {
    "Chicago_BA.geojson": "0f7bd1b98ee58f531e13d8177a9a6e9378591673",
    "Chicago_KG_plus.csv": "d4966d48591f15ffc4015b0cfaa2e191d1ee300c",
    "Chicago_Region.geojson": "1927458a5b9e4790cdd331bad5e42eea202610d7",
    "Chicago_brands.csv": "72d8e2eea3b274fdc4fcf58e39d8ebaf79aa4f7d",
    "NYC_BA.geojson": "e6b7ae290e6f09545841d0c16dc0f2665f85ec5a",
    "NYC_KG_plus.csv": "ab5b09cc21ebe0a0d47a480636f4bf91517749c2",
    "NYC_Region.geojson": "3126ad9f7dcabd83933616515616edce502a9c58",
    "NYC_brands.csv": "1f2b91c2ff8da9b5d478024b7425350ef0aa9642",
    "Singapore_BA.geojson": "8e696298635d15428366e20f250fafe5859189f5",
    "Singapore_KG_plus.csv": "a6ee7cfa6c7d8ae1b6e9a95ae497d839e29d055e",
    "Singapore_Region.geojson": "6b262f503776a2d4277c0026fe3c5ffce2f7835b",
    "Singapore_brands.csv": "1602e9912c711fa175ea5d65b7878915e6c669b7",
    "Tokyo_KG_plus.csv": "018095bd296ecbd1e63485c681c06118e5c74a41",
    "Tokyo_Region.geojson": "83dece508003b1cd21a69149a007f02ea2b317bc",
    "Tokyo_brands.csv": "6131f8cce9d6c32e559e4734bf9728cf2004c522",
}


def locate_city_files(city: str, directory: Path | None) -> dict[str, Path]:
    """Return the city's files by name without the city prefix, such as `KG_plus.csv`."""
    names = [name for name in BLOB_IDS if name.startswith(f"{city}_")]
    if directory is None:
        city_directory = get_cache_directory() / "opensiterec" / COMMIT / city
        base_url = os.environ.get("SITEKG_OPENSITEREC_URL", _BASE_URL)
        hint = f"Retry, or download the files from {REPOSITORY} and give their directory."
        for name in names:
            download_file(f"{base_url}/{city}/{name}", city_directory / name, BLOB_IDS[name], hint)
    else:
        city_directory = _find_child(directory, city) or directory
    files = {}
    for name in names:
        if path := _find_child(city_directory, name):
            files[name.removeprefix(f"{city}_")] = path
        else:
            raise InputError(
                f"{city_directory} has no {name}. Give the directory that contains {city}/."
            )
    return files


def _find_child(directory: Path, name: str) -> Path | None:
    """Return the entry of `directory` named `name`, ignoring case."""
    if not directory.is_dir():
        raise InputError(f"There is no directory at {directory}.")
    return next((path for path in directory.iterdir() if path.name.lower() == name.lower()), None)
