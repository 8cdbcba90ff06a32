"""Time every feature through the CLI, REST and Python, on three sizes of store.

    python -m benchmarks.speed DATA DIRECTORY [sample] [tokyo] [tenfold]
    python -m benchmarks.speed DATA DIRECTORY --against CHECKOUT [--rows REGEX] [--reuse]

The stores are created in DIRECTORY, and left there. `tenfold` holds ten copies of Tokyo. A command's
time is that of its whole process. REST and Python are warm, and each call names another brand.

With --against, the two checkouts alternate, each with its own store, and a cell is "this checkout /
CHECKOUT = ratio". The default size is then `tokyo`. Unless --rows is given, the comparison skips the
map, `backtest`, `report` and `validate`, and times the long jobs as commands only.
"""

import argparse
import compileall
import re
import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

import numpy as np

from benchmarks.checkout import Checkout
from benchmarks.speed_cases import CASES, Case
from tests.support.browser import CHROMIUM, launch_chromium

SIZES = ("sample", "tokyo", "tenfold")
SAMPLE_VARIABLES = {"city": "sampleton", "area": "Campus", "lon": -29.98, "lat": 10.04}
TOKYO_VARIABLES = {"city": "tokyo", "area": "渋谷区", "lon": 139.70, "lat": 35.69}
MAP_TITLE = "The map, drawn with no cache or GPU"
MIN_P99_SAMPLE_COUNT = 100

Sample = TypeVar("Sample")


def collect_samples(
    checkouts: Sequence[Checkout], brands: Sequence[str], measure: Callable[[Checkout, str], Sample]
) -> list[list[Sample]]:
    """Return one sample per checkout and brand. The checkouts take turns at going first."""
    samples: dict[Checkout, list[Sample]] = {checkout: [] for checkout in checkouts}
    for index, brand in enumerate(brands):
        for checkout in checkouts[:: -1 if index % 2 else 1]:
            samples[checkout].append(measure(checkout, brand))
    return list(samples.values())


def format_values(values: Sequence[float], unit: str, digits: int) -> str:
    text = " / ".join(f"{value:,.{digits}f}" for value in values) + f" {unit}"
    return f"{text} = {values[0] / values[1]:.2f}" if len(values) == 2 else text


def format_times(milliseconds: Sequence[Sequence[float]]) -> str:
    """Return each checkout's median, and its 99th percentile if there are enough samples."""
    medians = np.median(milliseconds, axis=1)
    is_long = medians.max() >= 1000
    text = format_values(medians / 1000, "s", 2) if is_long else format_values(medians, "ms", 1)
    if len(milliseconds[0]) >= MIN_P99_SAMPLE_COUNT:
        text += ", p99 " + format_values(np.quantile(milliseconds, 0.99, axis=1), "ms", 0)
    return text


def print_row(
    title: str, command: str = "", memory: str = "", rest: str = "", python: str = ""
) -> None:
    print(f"| {title} | {command} | {memory} | {rest} | {python} |", flush=True)


def time_case(case: Case, checkouts: Sequence[Checkout], brands: Sequence[str]) -> None:
    """Print the case's row. `brands[0]` is the largest brand, used for commands and warm-up."""

    def revert_write(checkout: Checkout, sample: Sample) -> Sample:
        if case.cleanup:
            checkout.time_command(case.cleanup)
        return sample

    def time_calls(measure: Callable[[Checkout, str], float]) -> str:
        samples = collect_samples(checkouts, brands[:1], measure)
        if case.call_count > 1:
            samples = collect_samples(checkouts, brands[1 : case.call_count + 1], measure)
        return format_times(samples)

    def run_command(checkout: Checkout, brand: str) -> tuple[float, float]:
        return revert_write(checkout, checkout.time_command(case.command, brand))

    def call_python(checkout: Checkout, brand: str) -> float:
        return revert_write(checkout, checkout.time_python(case.python, brand))

    def send_request(checkout: Checkout, brand: str) -> float:
        return checkout.time_request(case.route, brand)

    rest = time_calls(send_request) if case.route else ""
    python = time_calls(call_python) if case.python else ""
    samples = np.array(collect_samples(checkouts, [brands[0]] * case.command_count, run_command))
    memory = format_values(samples[..., 1].max(axis=1), "MB", 0)
    print_row(case.title, format_times(samples[..., 0]), memory, rest, python)


def create_stores(size: str, checkouts: Sequence[Checkout]) -> None:
    """Time the import and the training. Chicago is in each store, as a source of entrants."""
    source = "sample" if size == "sample" else "opensiterec {data}/opensiterec --city tokyo"
    time_case(Case("Import it into an empty store", f"import {source}"), checkouts, [""])
    for checkout in checkouts:
        checkout.time_command("import opensiterec {data}/opensiterec --city chicago")
        for index in range(2, 11) if size == "tenfold" else ():
            checkout.time_python(
                "store.put_city(__import__('dataclasses').replace("
                f"store.get_snapshot().read_city(city), id='tokyo-{index}', name='tokyo-{index}'))"
            )
        (checkout.directory / "sites.csv").write_text(
            "name,lat,lon\nOffer,{lat},{lon}\n".format(**checkout.variables)
        )
        region_ids = checkout.evaluate_python(
            "[region.region_id for region in sitekg.regions(store, city).items]"
        )
        rows = "".join(f"{region_id},{rent}\n" for rent, region_id in enumerate(region_ids))
        (checkout.directory / "numbers.csv").write_text("region_id,rent\n" + rows)
    time_case(Case("`train`", "train --city {city}"), checkouts, [""])


def time_size(size: str, options: argparse.Namespace) -> None:
    data = options.data.resolve()
    variables = {"data": str(data), "osm": str(data / "osm/manhattan-midtown.osm.pbf")}
    variables |= SAMPLE_VARIABLES if size == "sample" else TOKYO_VARIABLES
    roots = {size: Path(__file__).parents[1], f"{size}-against": options.against}
    checkouts = [
        Checkout(root.resolve(), options.directory.resolve() / name, variables)
        for name, root in roots.items()
        if root
    ]
    is_quick = options.against and options.rows is None
    pattern = re.compile(options.rows or "", re.IGNORECASE)
    cases = [case for case in CASES if pattern.search(case.title)]
    if is_quick:
        cases = [
            case if case.route else case._replace(python=None) for case in cases if not case.is_slow
        ]
    print(f"\n| `{size}` | Command | Its peak memory | REST | Python |\n|---|--:|--:|--:|--:|")
    with ExitStack() as interpreters:
        for checkout in checkouts:
            # An installed package has bytecode, which PYTHONDONTWRITEBYTECODE denies a checkout.
            for init_path in checkout.root.glob("*/__init__.py"):
                compileall.compile_dir(init_path.parent, quiet=1)
            if not options.reuse:
                shutil.rmtree(checkout.directory, ignore_errors=True)
                checkout.directory.mkdir(parents=True)
            interpreters.enter_context(checkout.start_interpreter())
        if not options.reuse:
            create_stores(size, checkouts)
        query = checkouts[0].evaluate_python("sitekg.example('competitors').query")
        names = checkouts[0].evaluate_python(
            "[row.brand for row in sitekg.brands(store, city).items]"
        )
        brands = names[:51] + names[51 :: 1 + len(names) // 160]
        with ExitStack() as servers:
            for checkout in checkouts:
                checkout.variables["query"] = query
                servers.enter_context(checkout.start_server())
            for case in cases:
                if case.route:
                    time_case(case, checkouts, brands)
            if CHROMIUM and not is_quick and pattern.search(MAP_TITLE):
                with launch_chromium() as browser:
                    samples = collect_samples(
                        checkouts,
                        brands[:6],
                        lambda checkout, brand: checkout.time_map(browser, brand),
                    )
                print_row(MAP_TITLE, rest=format_times([times[1:] for times in samples]))
        for case in cases:
            if not case.route:
                time_case(case, checkouts, brands)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("directory", type=Path)
    parser.add_argument("sizes", nargs="*", help=", ".join(SIZES))
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="compare with it")
    parser.add_argument(
        "--rows", metavar="REGEX", help="only rows whose title matches; '.' for all"
    )
    parser.add_argument("--reuse", action="store_true", help="reuse the previous run's stores")
    options = parser.parse_intermixed_args()
    valid_sizes = SIZES[:2] if options.against else SIZES
    if invalid_sizes := set(options.sizes) - set(valid_sizes):
        parser.error(f"sizes must be among {', '.join(valid_sizes)}, got {invalid_sizes.pop()!r}")
    for size in options.sizes or (["tokyo"] if options.against else SIZES):
        time_size(size, options)


if __name__ == "__main__":
    main()
