"""The identity of the code that fits and measures the shipped rankers."""

import hashlib
from importlib.metadata import PackageNotFoundError, version
from importlib.resources import files
from pathlib import Path

_SOURCE_DIRECTORIES = (
    files("kg_core"),
    files("kg_core") / "ontology",
    files("kg_models"),
)
_SOURCE_SUFFIXES = {".py", ".toml"}
_LIBRARIES = ("numpy", "scipy", "polars", "shapely", "scikit-learn", "torch", "pykeen")


def compute_code_digest() -> str:
    """Return a digest of the ranker sources, their settings and the numerical libraries' versions.

    It covers the files both at import and now: after an edit, a long-lived process such as a
    notebook still runs the modules that it imported, and its runs must not pass for the new code's.
    """
    parts = [_DIGEST_AT_IMPORT, _hash_sources(), *map(_get_library_version, _LIBRARIES)]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def _hash_sources() -> str:
    digest = hashlib.sha256()
    for directory in map(Path, map(str, _SOURCE_DIRECTORIES)):
        for path in sorted(directory.rglob("[!.]*")):
            if path.suffix in _SOURCE_SUFFIXES:
                digest.update(path.relative_to(directory).as_posix().encode())
                digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def _get_library_version(name: str) -> str:
    try:
        return version(name)
    except PackageNotFoundError:
        return ""


_DIGEST_AT_IMPORT = _hash_sources()
