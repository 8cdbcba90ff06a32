"""Recommendations and changes as N-Quads, each in a named graph beside its city's."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, serialize

from kg_store.rdf.namespaces import (
    build_city_iri,
    build_derived_graph_iri,
    encode_iri_segment,
    expand_curie,
)

_Statement = tuple[str, NamedNode | Literal]


class RecommendationRecord(NamedTuple):
    brand_id: str
    region_id: str
    rank: int
    score: float
    reasons: Sequence[str]


class ChangeRecord(NamedTuple):
    """`brand_id` and `region_id` are those of the city's newest build, where it has them."""

    is_opening: bool
    poi_id: str
    brand_name: str
    brand_id: str | None
    region_id: str | None
    lon: float
    lat: float
    earlier_date: str
    later_date: str


def serialize_recommendations(
    city: str, model: str, records: Iterable[RecommendationRecord]
) -> bytes:
    def describe_record(record: RecommendationRecord) -> Iterator[_Statement]:
        yield "rdf:type", _make_term("skg:Recommendation")
        yield "skg:forBrand", _make_instance(city, "brand", record.brand_id)
        yield "skg:recommendedRegion", _make_instance(city, "region", record.region_id)
        yield "skg:rank", Literal(record.rank)
        yield "skg:score", Literal(record.score)
        yield "skg:model", Literal(model)
        yield from (("skg:reason", Literal(reason)) for reason in record.reasons)

    resources = (
        (
            _make_instance(city, "recommendation", model, record.brand_id, str(record.rank)),
            describe_record(record),
        )
        for record in records
    )
    return _serialize_resources(city, "recommendations", resources)


def serialize_changes(city: str, records: Iterable[ChangeRecord]) -> bytes:
    def describe_record(record: ChangeRecord) -> Iterator[_Statement]:
        yield "rdf:type", _make_term("skg:Opening" if record.is_opening else "skg:Closure")
        yield "skg:brandName", Literal(record.brand_name)
        if record.brand_id:
            yield "skg:forBrand", _make_instance(city, "brand", record.brand_id)
        if record.region_id:
            yield "skg:changedRegion", _make_instance(city, "region", record.region_id)
        yield (
            "skg:location",
            Literal(f"POINT ({record.lon} {record.lat})", datatype=_make_term("geo:wktLiteral")),
        )
        yield "skg:after", Literal(record.earlier_date, datatype=_make_term("xsd:date"))
        yield "skg:by", Literal(record.later_date, datatype=_make_term("xsd:date"))

    resources = (
        (
            _make_instance(
                city,
                "opening" if record.is_opening else "closure",
                record.later_date,
                record.poi_id,
            ),
            describe_record(record),
        )
        for record in records
    )
    return _serialize_resources(city, "changes", resources)


def _serialize_resources(
    city: str, kind: str, resources: Iterable[tuple[NamedNode, Iterable[_Statement]]]
) -> bytes:
    graph, city_node = (
        NamedNode(build_derived_graph_iri(city, kind)),
        NamedNode(build_city_iri(city)),
    )
    quads = (
        Quad(subject, _make_term(predicate), value, graph)
        for subject, statements in resources
        for predicate, value in (("skg:inCity", city_node), *statements)
    )
    return serialize(quads, format=RdfFormat.N_QUADS) or b""


def _make_term(curie: str) -> NamedNode:
    return NamedNode(expand_curie(curie))


def _make_instance(city: str, *segments: str) -> NamedNode:
    return NamedNode("/".join([build_city_iri(city), *map(encode_iri_segment, segments)]))
