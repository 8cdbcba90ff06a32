"""Whether a measure is a count, which is summed over an area, or a mean, which is averaged."""

import re
from collections.abc import Sequence
from typing import Literal

import polars as pl

from kg_build.readers.headers import find_named_header
from kg_build.readers.messages import format_values
from kg_core.errors import InputError

MeasureKind = Literal["count", "mean"]

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|%|/")
_RATIO_WORDS = {
    *("%", "/", "percent", "percentage", "pct", "share", "proportion", "rate", "ratio", "per"),
    *(
        "density",
        "dens",
        "densidad",
        "densité",
        "dichte",
        "tasa",
        "taux",
        "anteil",
        "密度",
        "人口密度",
    ),
}
_AVERAGE_WORDS = {"median", "med", "mean", "average", "avg", "index", "score", "media", "moyenne"}
_THRESHOLD_WORDS = {"below", "above", "under", "over", "with", "number", "count"}
_PRICE_WORDS = {"income", "rent", "price", "wage", "salary", "renta", "revenu", "miete"}
_POPULATION_WORDS = {
    *("population", "pop", "totpop", "poptot", "people", "persons", "residents", "inhabitants"),
    *("población", "poblacion", "pobtot", "habitantes", "habitants", "população", "populacao"),
    *("einwohner", "bevölkerung", "人口", "总人口", "総人口", "人口総数"),
}
_COUNT_WORDS = _POPULATION_WORDS | {
    *("jobs", "workers", "employees", "households", "hh", "families", "dwellings", "homes"),
    *("housing", "units", "students", "children", "adults", "customers", "businesses"),
    *("hogares", "viviendas", "empleos", "ménages", "emplois", "haushalte", "世帯数", "户数"),
}
_TOTAL_WORDS = {
    "total",
    "tot",
    "count",
    "number",
    "num",
    "of",
    "all",
    "est",
    "estimate",
    "resident",
}
_SUBGROUP_WORDS = {"daytime", "male", "female", "aged", "under", "over", "to", "plus", "occupied"}
# The total population in the US American Community Survey and the decennial census.
_POPULATION_CODE = re.compile(r"(?i)B0100[13]_?001E?|P1_001N|P0010001")


def infer_measure_kind(header: str, values: pl.Series, label: str = "") -> MeasureKind | None:
    """Return the kind that the header or its label states and the values allow, or else None."""
    words = _split_header(f"{header} {label}")
    if words & _RATIO_WORDS and not label.startswith("Estimate!!Total"):
        return "mean"
    if words & _AVERAGE_WORDS and not words & _THRESHOLD_WORDS:
        return "mean"
    if words & _PRICE_WORDS and words <= _PRICE_WORDS | {"household", "monthly", "annual"}:
        return "mean"
    is_count_name = (
        (words & _COUNT_WORDS and words <= _COUNT_WORDS | _TOTAL_WORDS | _SUBGROUP_WORDS)
        or label.startswith("Estimate!!Total")
        or _POPULATION_CODE.fullmatch(header)
    )
    is_fraction = (values <= 1).all() and (values != values.round()).any()
    return "count" if is_count_name and not is_fraction and not (values < 0).any() else None


def is_population_name(name: str) -> bool:
    """Return whether a count of this name is a total population."""
    words = _split_header(name)
    is_total = words & _POPULATION_WORDS and words <= _POPULATION_WORDS | _TOTAL_WORDS
    has_age_range = re.search(r"(?<!\d)\d{1,2}(\+|[-_]\d)", name)
    return bool((is_total and not has_age_range) or _POPULATION_CODE.fullmatch(name))


def resolve_stated_kinds(
    source_name: str, headers: Sequence[str], counts: Sequence[str], means: Sequence[str]
) -> dict[str, MeasureKind]:
    """Return the kind of each header that `--count` or `--mean` names."""
    kinds: dict[str, MeasureKind] = {}
    options: dict[MeasureKind, Sequence[str]] = {"count": counts, "mean": means}
    for kind, names in options.items():
        for name in names:
            if (header := find_named_header(headers, name)) is None:
                raise InputError(
                    f"--{kind} {name}: {source_name} has no single column {name!r}. "
                    f"Its columns are {format_values(headers, 40)}."
                )
            if kinds.setdefault(header, kind) != kind:
                raise InputError(f"{header!r} is given to both --count and --mean. Give it to one.")
    return kinds


def _split_header(header: str) -> set[str]:
    return {word.casefold() for word in _WORD.findall(header)}
