"""Matching of column headers to roles, by the synonyms in `ontology/headers.toml`."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from kg_core.names import normalize_name, split_words
from kg_core.taxonomy import read_ontology_file

MAX_HEADER_LENGTH = 200

_COORDINATE_ROLES = ("lat", "lon", "x", "y")
_PARENTHESISED_SUFFIX = re.compile(r"\s*[(\[（].*$", re.DOTALL)
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")


@cache
def load_vocabulary() -> dict[str, Any]:
    """Return the parsed contents of `headers.toml`."""
    return tomllib.loads(read_ontology_file("headers.toml"))


@lru_cache(maxsize=4096)
def normalize_header(header: str) -> str:
    """Return a key without case, accents or punctuation. "Store #" stays distinct from "Store"."""
    return normalize_name(header.replace("#", " no "))


def find_role_headers(headers: Sequence[str], role: str) -> list[str]:
    """Return the `headers` that are synonyms of `role`, in order of precedence.

    An exact synonym precedes one with a qualifier, such as "Latitude (WGS 84)" or "store_lat".
    """
    ranks = _get_synonym_ranks(role)
    matches = []
    for header in headers:
        if len(header) > MAX_HEADER_LENGTH:
            continue
        if (key := normalize_header(header)) in ranks:
            matches.append((0, ranks[key], header))
        elif (key := _strip_qualifiers(header, role in _COORDINATE_ROLES)) in ranks:
            matches.append((1, ranks[key], header))
    return [header for *_, header in sorted(matches, key=lambda match: match[:2])]


def find_named_header(headers: Sequence[str], name: str) -> str | None:
    """Return the header equal to `name`, else the only one that has its normalised key."""
    if name in headers:
        return name
    matches = [header for header in headers if normalize_header(header) == normalize_header(name)]
    return matches[0] if len(matches) == 1 else None


@cache
def _get_synonym_ranks(role: str) -> dict[str, int]:
    keys = dict.fromkeys(map(normalize_header, load_vocabulary()["roles"][role]))
    return {key: rank for rank, key in enumerate(keys)}


@lru_cache(maxsize=4096)
def _strip_qualifiers(header: str, is_coordinate: bool) -> str:
    stem = _PARENTHESISED_SUFFIX.sub("", header)
    if not is_coordinate:
        return normalize_header(stem)
    qualifiers = load_vocabulary()["coordinate_qualifiers"]
    words = split_words(_CAMEL_CASE_BOUNDARY.sub(" ", stem))
    return "".join(word for word in words if word not in qualifiers)
