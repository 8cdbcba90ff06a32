"""Record the CLI's JSON, the REST responses and the OpenAPI description for one city.

    python -m tests.compatibility.recording OUTPUT.json [DATA]

It records the sample town, or Chicago if DATA is given. It uses only released interfaces, so the
recordings of two checkouts can be compared with `diff`.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from fastapi.testclient import TestClient

import sitekg

SAMPLE = {"city": "sampleton", "brand": "Blue Heron Coffee", "area": "Campus", "region": "165"}
CHICAGO = {"city": "chicago", "brand": "Starbucks", "area": "Loop", "region": "165"}
POINTS = {"sampleton": "10.0461,-29.9823", "chicago": "41.8827,-87.6233"}


def list_commands(city, brand, area, region, sites_file):
    target = ("--city", city, "--brand", brand)
    return {
        "train": ("train", "--city", city),
        "cities": ("cities",),
        "brands": ("brands", "--city", city, "--top", "10"),
        "regions": ("regions", "--city", city),
        "recommend": ("recommend", *target, "--top", "5"),
        "recommend limits": ("recommend", *target, "--area", area, "--min-distance", "100"),
        "recommend category": (
            "recommend",
            "--city",
            city,
            "--category",
            "Book Shop",
            "--top",
            "3",
        ),
        "recommend like": ("recommend", "--city", city, "--like", brand, "--top", "3"),
        "explain": ("explain", *target, "--region", region),
        "plan": ("plan", *target, "--stores", "3"),
        "score": ("score", sites_file, *target),
        "backtest": ("backtest", *target),
        "profile": ("profile", "--city", city, "--region", region),
        "statistics": ("statistics", "--city", city),
        "shares": ("shares",),
        "centres": ("centres", "--city", city, "--top", "3"),
        "build-report": ("build-report", "--city", city),
        "examples": ("examples",),
        "query": ("query", "--example", "largest-brands"),
        "benchmark": ("benchmark", "--city", city, "--model", "category-popularity"),
    }


def list_requests(city, brand, area, region):
    prefix = f"/v1/cities/{city}"
    return {
        "/openapi.json": {},
        "/v1/cities": {},
        "/v1/shares": {},
        f"{prefix}/brands": {"q": brand[:4]},
        f"{prefix}/regions": {"limit": 5},
        f"{prefix}/regions/{region}": {},
        f"{prefix}/statistics": {},
        f"{prefix}/centres": {"top": 3},
        f"{prefix}/outlines": {"business_areas": True},
        f"{prefix}/recommendations": {"brand": brand, "top": 3, "format": "geojson"},
        f"{prefix}/plan": {"brand": brand, "stores": 2},
        f"{prefix}/explanation": {"brand": brand, "region": region},
        f"{prefix}/candidates": {"brand": brand, "site": POINTS[city]},
        f"{prefix}/map": {"brand": brand, "area": area},
    }


def record_answers(directory, data_directory=None):
    """Return every answer by name, from a new store under `directory`."""
    store, arguments = sitekg.Store(directory / "store"), CHICAGO if data_directory else SAMPLE

    def run_json_command(*command):
        output = subprocess.check_output(
            [sys.executable, "-m", "sitekg", *command, "--format", "json", "--store", store.path],
            stderr=subprocess.DEVNULL,
        )
        return json.loads(output)

    source = (
        ("opensiterec", data_directory / "opensiterec", "--city", "chicago")
        if data_directory
        else ("sample",)
    )
    answers = {"import": run_json_command("import", *source)}
    sites_file = directory / "sites.csv"
    sites_file.write_text(f"name,lat,lon\nCorner,{POINTS[arguments['city']]}\n")
    for name, command in list_commands(**arguments, sites_file=sites_file).items():
        answers[name] = run_json_command(*command)
    with TestClient(sitekg.create_app(store), base_url="http://localhost") as client:
        for path, parameters in list_requests(**arguments).items():
            answers[path] = client.get(path, params=parameters).raise_for_status().json()
    return answers


if __name__ == "__main__":
    output_path, *data_paths = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as temporary_directory:
        recorded = record_answers(Path(temporary_directory), *data_paths)
    output_path.write_text(json.dumps(recorded, indent=1, ensure_ascii=False))
