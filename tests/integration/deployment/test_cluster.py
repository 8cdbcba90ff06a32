"""A real Dask scheduler and two worker processes, on loopback."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import date

import pytest

import sitekg
from tests.support.extracts import CHICAGO, OsmBuilder
from tests.support.processes import find_free_port, run_cli, run_in_background, wait_until

distributed = pytest.importorskip("distributed")

MODELS = ["popularity", "boosted", "category-popularity", "lr"]


@contextmanager
def run_cluster():
    port = find_free_port()
    address = f"tcp://127.0.0.1:{port}"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    with ExitStack() as stack:
        stack.enter_context(
            run_in_background("dask", "scheduler", *local, "--port", port, port=port)
        )
        for _ in range(2):
            options = ("--no-nanny", "--nthreads", 1)
            stack.enter_context(run_in_background("dask", "worker", address, *local, *options))
        client = stack.enter_context(distributed.Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=90)
        yield address, client


def call_with_worker_failure(call):
    """Return `call(address)`, killing the first worker that starts a job."""
    with run_cluster() as (address, client), ThreadPoolExecutor(1) as thread:
        processes = client.run(os.getpid)
        result = thread.submit(call, address)

        def list_active_workers():
            tasks_by_worker = client.processing().items()
            return [
                w for w, keys in tasks_by_worker if any("run" in key for key in keys)
            ] or result.done()

        active_workers = wait_until(list_active_workers)
        assert active_workers is not True, result.result()
        os.kill(processes[active_workers[0]], signal.SIGKILL)
        return result.result(timeout=200)


@pytest.fixture
def manifest(tmp_path):
    lines = ["offline = true"]
    for number in range(4):
        osm = OsmBuilder(CHICAGO)
        osm.add_shops(*[f"Chain {n % (number + 2)}" for n in range(12)], amenity="cafe")
        (tmp_path / f"{number}.osm").write_text(osm.format_xml())
        lines += ["[[cities]]", f'city = "Town {number % 3}"', f'osm = "{number}.osm"']
        lines.append(f"as-of = 202{number}-01-01")
    (tmp_path / "cities.toml").write_text("\n".join(lines))
    return tmp_path / "cities.toml"


def get_build_digests(store):
    cities = store.get_snapshot().manifest.cities.items()
    return {(city, build.date): build.digest for city, entry in cities for build in entry.builds}


def test_build_with_worker_failure_equals_local_build(manifest, store, tmp_path):
    local = sitekg.Store(tmp_path / "local")
    reports = sitekg.build_all(local, manifest)
    options = ("--manifest", manifest, "--format", "json", "--store", store.path)
    completed_process = call_with_worker_failure(
        lambda address: run_cli("build", *options, "--scheduler", address)
    )
    assert [report["counts"] for report in json.loads(completed_process.stdout)] == [
        r.counts for r in reports
    ]
    assert get_build_digests(store) == get_build_digests(local)
    assert len(get_build_digests(store)) == 4
    sitekg.build(local, "Town 1", tmp_path / "1.osm", offline=True, as_of=date(2021, 1, 1))
    assert get_build_digests(store) == get_build_digests(local)


def test_benchmark_with_worker_failure_equals_local_benchmark(sample_store):
    def run_benchmark(scheduler=None):
        results = sitekg.benchmark(
            sample_store,
            "sampleton",
            ["paper", "long-tail"],
            MODELS,
            2,
            against="popularity",
            scheduler=scheduler,
        )
        return [replace(result, seconds=0) for result in results]

    assert call_with_worker_failure(run_benchmark) == run_benchmark()


def test_build_all_with_one_invalid_city_stores_the_others(manifest, store, tmp_path):
    (tmp_path / "1.osm").write_text("<osm")
    with pytest.raises(
        sitekg.InputError, match=r"3 of 4 builds are stored(.|\n)*1\.osm is truncated"
    ):
        sitekg.build_all(store, manifest)
    assert len(get_build_digests(store)) == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("city = ", "not TOML"),
        ('city = "A"', "lists no cities"),
        ('[[cities]]\ncity = "A"', "city 1: Give it"),
        ('[[cities]]\ncity = "A"\nosm = "a.osm"\nregoins = "x"', "no option 'regoins'"),
        ('[[cities]]\ncity = "A"\nosm = "a.osm"\nh3 = "fine"', "`h3` is wrong"),
        (
            'osm = "a.osm"\n[[cities]]\ncity = "A"\n[[cities]]\ncity = "a"',
            "city 2: a is listed twice",
        ),
    ],
)
def test_build_all_with_invalid_manifest_builds_nothing(store, tmp_path, text, cause):
    (tmp_path / "m.toml").write_text(text)
    with pytest.raises(sitekg.InputError, match=cause):
        sitekg.build_all(store, tmp_path / "m.toml")
    assert not store.path.exists()


def test_build_all_with_invalid_scheduler_names_address(manifest, store):
    with pytest.raises(sitekg.RemoteError, match="No Dask scheduler answers at nonsense://"):
        sitekg.build_all(store, manifest, "nonsense://127.0.0.1:1")
