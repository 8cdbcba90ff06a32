"""POI extraction beside pyrosm, QuackOSM and OSMnx, which must be installed.

    python -m benchmarks.extraction DATA [MORE.osm.pbf...]

Each gives a table of POIs with geometry, from a file that it has not cached. The figure is the
best of three runs, in a process for each reader, since their Arrow types clash. OSMnx reads only
XML, so it is given that, and only once.
"""

import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import osmium

from kg_build.build_report import BuildReport
from kg_build.sources.osm.extract import Extract
from kg_build.sources.osm.pois import extract_pois, list_element_keys
from kg_build.sources.osm.tag_rules import load_tag_settings

TAGS = dict.fromkeys(load_tag_settings().place_keys, True)
OSMNX_MAX_BYTES = 5e6


def read_with_sitekg(path: Path) -> object:
    extract = Extract(path)
    return extract_pois(extract, extract.tagged(list_element_keys()), BuildReport(), date.today())


def read_with_quackosm(path: Path) -> object:
    return import_module("quackosm").convert_pbf_to_geodataframe(
        path,
        tags_filter=TAGS,
        keep_all_tags=True,
        working_directory=path.parent,
        verbosity_mode="silent",
    )


READERS: dict[str, Callable[[Path], object]] = {
    "sitekg": read_with_sitekg,
    "pyrosm": lambda path: import_module("pyrosm").OSM(str(path)).get_pois(TAGS),
    "pyrosm, in memory": lambda path: (
        import_module("pyrosm").OSM(str(path), engine="in_memory").get_pois(TAGS)
    ),
    "QuackOSM": read_with_quackosm,
    "OSMnx": lambda path: import_module("osmnx").features_from_xml(path, tags=TAGS),
}


def time_reader(name: str, source: Path) -> str:
    if name == "OSMnx" and source.stat().st_size > OSMNX_MAX_BYTES:
        return "not run"
    warnings.simplefilter("ignore")
    import_module(name.lower().partition(",")[0])
    durations = []
    for _ in range(1 if name == "OSMnx" else 3):
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "copy.osm" if name == "OSMnx" else source.name)
            if name == "OSMnx":
                with osmium.SimpleWriter(str(path)) as writer:
                    osmium.apply(str(source), writer)
            else:
                shutil.copyfile(source, path)
            started = time.perf_counter()
            try:
                READERS[name](path)
            except Exception as error:
                print(f"{name} failed on {source.name}: {str(error)[:200]}", file=sys.stderr)
                return "failed"
            durations.append(time.perf_counter() - started)
    return f"{min(durations):.2f} s"


if __name__ == "__main__":
    extract_names = ("manhattan-midtown", "macau-2026")
    files = [Path(sys.argv[1], f"osm/{name}.osm.pbf") for name in extract_names] + [
        *map(Path, sys.argv[2:])
    ]
    print("| Reader |", " | ".join(file.name.split(".")[0] for file in files), "|")
    print("|---" + "|--:" * len(files) + "|")
    for reader in READERS:
        with ProcessPoolExecutor(1, get_context("spawn")) as executor:
            cells = " | ".join(executor.map(time_reader, [reader] * len(files), files))
        print(f"| {reader} | {cells} |", flush=True)
