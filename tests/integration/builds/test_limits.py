"""Small files that expand to huge inputs are refused within limits on memory and CPU time."""

import bz2
import gzip
import resource
import subprocess
import zipfile

import openpyxl
import pytest

from tests.support.cities import make_city
from tests.support.extracts import OsmBuilder
from tests.support.processes import COMMAND

PADDING = b" " * (8 << 20)


def write_compressed_extract(path):
    compress = gzip.compress if path.suffix == ".gz" else bz2.compress
    path.write_bytes(compress(b'<osm version="0.6">') + compress(PADDING) * 2000)


def write_compressed_archive(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("a.geojson", "w") as file,
    ):
        file.writelines([b"{", *[PADDING] * 10])


def write_sparse_workbook(path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["lat", "lon"])
    workbook.active["Z1000000"] = 1
    workbook.save(path)


def write_wide_csv(path):
    path.write_text(
        "lat,lon," + ",".join(f"c{n}" for n in range(50_000)) + "\n" + "1,2\n" * 100_000
    )


@pytest.mark.parametrize(
    ("name", "write", "command", "cause"),
    [
        ("a.osm.gz", write_compressed_extract, "build --offline --osm", "100 times its size"),
        ("a.osm.bz2", write_compressed_extract, "build --offline --osm", "100 times its size"),
        (
            "a.zip",
            write_compressed_archive,
            "build --offline --osm town.osm --regions",
            "100 times its size",
        ),
        ("a.xlsx", write_compressed_archive, "add stores --brand A", "100 times its size"),
        ("a.xlsx", write_sparse_workbook, "add stores --brand A", "20,000,000 cells"),
        ("a.csv", write_wide_csv, "add stores --brand A", "20,000,000 cells"),
    ],
)
def test_command_oversized_input_is_refused(store, tmp_path, name, write, command, cause):
    def set_resource_limits():
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    store.put_city(make_city([("A", 0)]))
    osm = OsmBuilder()
    osm.add_shops("A", amenity="cafe")
    (tmp_path / "town.osm").write_text(osm.format_xml())
    write(tmp_path / name)
    process = subprocess.run(
        [*COMMAND, *command.split(), name, "--city", "testville", "--store", store.path],
        cwd=tmp_path,
        preexec_fn=set_resource_limits,
        capture_output=True,
        text=True,
    )
    assert (process.returncode, cause in process.stderr) == (1, True), process.stderr
