"""Many cities from one manifest: a TOML file with a `[[cities]]` table for each build."""

import os
import tomllib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from kg_build.build_report import BuildReport
from kg_build.options import BuildOptions
from kg_build.pipeline import build_city
from kg_core.city import City
from kg_core.errors import InputError, SitekgError
from kg_core.names import normalize_city_id

MAX_BYTES = 1 << 20

_KEYS = ("city", *(field.name for field in fields(BuildOptions)))
_PATH_KEYS = ("osm", "overture", "regions", "business_areas", "brand_index", "corrections")


@dataclass(frozen=True)
class BatchEntry:
    city: str
    options: BuildOptions


def build_entry(entry: BatchEntry) -> tuple[City, BuildReport] | SitekgError:
    """Return an error instead of raising it, so that the other entries are still built."""
    report = BuildReport()
    try:
        return build_city(entry.city, entry.options, report), report
    except SitekgError as error:
        return error


def read_manifest(path: Path, defaults: dict[str, Any]) -> list[BatchEntry]:
    """Top-level keys apply to every city. Relative paths start at the manifest's directory."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise InputError(f"{path} is over 1 MB, so it is not a manifest.")
        document = tomllib.loads(text)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from None
    tables = document.pop("cities", None)
    if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        raise InputError(f"{path} lists no cities. Start each one with a line [[cities]].")
    entries: dict[object, BatchEntry] = {}
    for number, table in enumerate(tables, 1):
        try:
            entry = _parse_entry(
                _normalize_options(defaults, Path())
                | _normalize_options(document, path.parent)
                | _normalize_options(table, path.parent)
            )
            key = normalize_city_id(entry.city), entry.options.as_of
            if key in entries:
                raise InputError(f"{entry.city} is listed twice. Give each its own `as_of`.")
        except InputError as error:
            raise InputError(f"{path}, city {number}: {error}") from None
        entries[key] = entry
    return list(entries.values())


def _normalize_options(values: dict[str, Any], base_directory: Path) -> dict[str, Any]:
    """Return `values` with snake-case keys and absolute paths, which are valid on a worker too."""
    options = {key.lower().replace("-", "_"): value for key, value in values.items()}
    for key, value in options.items():
        if key not in _KEYS:
            raise InputError(f"There is no option {key!r}. The options are: {', '.join(_KEYS)}.")
        if key in _PATH_KEYS and value is not None:
            if not isinstance(value, str | os.PathLike) or "\0" in str(value):
                raise InputError(f"`{key}` must be a path, in quotes, got {value!r}.")
            options[key] = str((base_directory / os.path.expanduser(value)).absolute())
    return options


def _parse_entry(values: dict[str, Any]) -> BatchEntry:
    city = values.pop("city", None)
    if not isinstance(city, str) or not (values.get("osm") or values.get("overture")):
        raise InputError("Give it a `city` name and an `osm` or `overture` file, each in quotes.")
    try:
        return BatchEntry(city, TypeAdapter(BuildOptions).validate_python(values))
    except ValidationError as error:
        detail = error.errors()[0]
        raise InputError(
            f"`{detail['loc'][0]}` is wrong: {detail['msg']}, got {detail['input']!r}."
        ) from None
