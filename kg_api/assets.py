"""Third-party JavaScript, at pinned versions."""

import os
from importlib.metadata import distribution
from pathlib import Path

from kg_core.io.downloads import download_file, get_cache_directory

YASGUI_VERSION = "4.6.2"
YASGUI = {
    "yasgui.min.js": "b1eea164b194f562ad49b1e664f2af8d831c701f",
    "yasgui.min.css": "002f4e701c08654945625603ee05f2fd921f905d",
}

_YASGUI_URL = f"https://cdn.jsdelivr.net/npm/@zazuko/yasgui@{YASGUI_VERSION}/build"


def list_vendor_files() -> dict[str, Path]:
    """Return each file's path by name. MapLibre is installed; Yasgui may be absent."""
    maplibre_directory = Path(str(distribution("maplibre").locate_file("maplibre/srcjs")))
    return {name: maplibre_directory / name for name in ("maplibre-gl.js", "maplibre-gl.css")} | {
        name: get_cache_directory() / "yasgui" / YASGUI_VERSION / name for name in YASGUI
    }


def fetch_editor() -> None:
    """Download Yasgui into the cache, unless it is cached."""
    base_url = os.environ.get("SITEKG_YASGUI_URL", _YASGUI_URL)
    for name, blob_id in YASGUI.items():
        download_file(
            f"{base_url}/{name}",
            list_vendor_files()[name],
            blob_id,
            "Leave --editor out to use a plain query box.",
        )
