"""A manifest as JSON. Every key on disk is stated here, independently of the Python field names.

The schema is written for pydantic's core, since importing the rest of pydantic would add half to
the start-up time of the shortest commands.
"""

import json
from typing import Any

from pydantic_core import CoreSchema, SchemaSerializer, SchemaValidator, core_schema

from kg_store.manifest import Build, CityEntry, DerivedGraph, Manifest, SavedModel, UserDataset

FORMAT = 2
READABLE_FORMATS = (1, 2)


def _define_record(record_type: type, **fields: tuple[str, CoreSchema]) -> CoreSchema:
    """`fields` maps each field of the dataclass to its JSON key and schema."""
    arguments = [
        core_schema.dataclass_field(name, schema, validation_alias=key, serialization_alias=key)
        for name, (key, schema) in fields.items()
    ]
    return core_schema.dataclass_schema(
        record_type, core_schema.dataclass_args_schema(record_type.__name__, arguments), [*fields]
    )


_TEXT, _INTEGER, _BOOLEAN = (
    core_schema.str_schema(),
    core_schema.int_schema(),
    core_schema.bool_schema(),
)
_OPTIONAL_TEXT = core_schema.nullable_schema(_TEXT)
_DIRECTORY = core_schema.str_schema(pattern=r"^[a-z]+/[0-9a-f]{16}$")
_CHECKSUMS = core_schema.dict_schema(_TEXT, _TEXT)


def _define_build(base_schema: CoreSchema) -> CoreSchema:
    return _define_record(
        Build,
        date=("date", _TEXT),
        is_dated=("dated", _BOOLEAN),
        directory=("folder", _DIRECTORY),
        digest=("digest", _TEXT),
        checksums=("sha256", _CHECKSUMS),
        counts=("counts", core_schema.dict_schema(_TEXT, _INTEGER)),
        credit=("credit", _TEXT),
        applied=("applied", core_schema.tuple_schema([_DIRECTORY], variadic_item_index=0)),
        base=("sourced", base_schema),
    )


_BUILD = _define_build(core_schema.nullable_schema(_define_build(core_schema.none_schema())))
_DATASET = _define_record(
    UserDataset,
    kind=("kind", core_schema.literal_schema(["stores", "region-data"])),
    directory=("folder", _DIRECTORY),
    checksums=("sha256", _CHECKSUMS),
    row_count=("rows", _INTEGER),
    subjects=("subjects", core_schema.list_schema(_TEXT)),
    path=("path", _OPTIONAL_TEXT),
    sheet=("sheet", _OPTIONAL_TEXT),
    is_named=("named", _BOOLEAN),
)
_MODEL = _define_record(SavedModel, directory=("folder", _DIRECTORY), graph=("graph", _TEXT))
_DERIVED_GRAPH = _define_record(
    DerivedGraph,
    kind=("kind", core_schema.literal_schema(["recommendations", "changes"])),
    directory=("folder", _DIRECTORY),
    checksums=("sha256", _CHECKSUMS),
    source=("source", _TEXT),
)
_CITY = _define_record(
    CityEntry,
    name=("name", _TEXT),
    builds=("builds", core_schema.list_schema(_BUILD, min_length=1)),
    models=("models", core_schema.dict_schema(_TEXT, _MODEL)),
    additions=("additions", core_schema.dict_schema(_TEXT, _DATASET)),
    derived=(
        "derived",
        core_schema.with_default_schema(
            core_schema.dict_schema(_TEXT, _DERIVED_GRAPH), default_factory=dict
        ),
    ),
)
_MANIFEST = _define_record(
    Manifest,
    format=("format", _INTEGER),
    index=("index", core_schema.nullable_schema(_DIRECTORY)),
    cities=("cities", core_schema.dict_schema(_TEXT, _CITY)),
    unindexed_cities=("unindexed", core_schema.list_schema(_TEXT)),
)


def parse_manifest(data: bytes) -> Manifest:
    """Parse a manifest of any readable format. Raises `ValueError` if it is malformed."""
    document = json.loads(data)
    try:
        if "format" not in document:
            _add_format_2_keys(document)
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"unexpected structure: {error}") from None
    manifest: Manifest = SchemaValidator(_MANIFEST).validate_python(document)
    return manifest


def serialize_manifest(manifest: Manifest, nonce: str) -> bytes:
    """`nonce` makes the bytes, and so the file's name, differ between equal manifests."""
    document = SchemaSerializer(_MANIFEST).to_python(manifest, by_alias=True)
    return json.dumps(document | {"nonce": nonce}, indent=1).encode()


def _add_format_2_keys(document: dict[str, Any]) -> None:
    document.update(format=1, unindexed=[])
    for city in document["cities"].values():
        for build in city["builds"]:
            for record in filter(None, (build, build["sourced"])):
                record["sha256"] = {}
        for dataset in city["additions"].values():
            dataset.update(sha256={}, path=None, sheet=None, named=False)
