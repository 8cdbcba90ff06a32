"""Serialization of a city's tables to N-Quads, one column at a time."""

from collections.abc import Iterator

import polars as pl

from kg_core.city import City
from kg_core.licences import get_effective_licence
from kg_store.rdf.language_tags import build_language_expression
from kg_store.rdf.mapping import (
    ENTITIES,
    GEOMETRY_FRAGMENT,
    RELATIONS,
    Field,
    IriField,
    LiteralField,
    ReferenceField,
)
from kg_store.rdf.namespaces import (
    PREFIXES,
    build_city_iri,
    build_graph_iri,
    encode_iri_segment,
    expand_curie,
)

_ROWS_PER_CHUNK = 50_000
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}
# XML 1.0 cannot carry these, so one in a name would break every XML result that held it.
_INVALID_XML_CHARACTER = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_USER_SOURCE_PREFIX = "~"
_GEOMETRY_CLASSES = {
    name.upper(): expand_curie(f"sf:{name}") for name in ("Point", "Polygon", "MultiPolygon")
}
_TAGGED_NAMES = (
    ("brands", "name", "skos:prefLabel"),
    ("brands", "aliases", "schema:alternateName"),
    ("regions", "name", "skos:prefLabel"),
    ("areas", "name", "skos:prefLabel"),
)

_Statement = tuple[pl.DataFrame, pl.Expr, str, pl.Expr]
"""Rows, and the subject, predicate and object of the triple that each row gives."""


def serialize_city(city: City) -> Iterator[bytes]:
    """Yield the city's named graph in chunks. Equal cities give equal bytes."""
    line_suffix = f" <{build_graph_iri(city.id)}> .\n"
    for rows, subject, predicate, value in _iter_statements(city):
        line = pl.concat_str(
            subject, pl.lit(f" <{expand_curie(predicate)}> "), value, pl.lit(line_suffix)
        )
        for chunk in rows.iter_slices(_ROWS_PER_CHUNK):
            yield chunk.select(line.str.join("")).item().encode()


def _iter_statements(city: City) -> Iterator[_Statement]:
    city_node = _format_iri(pl.lit(build_city_iri(city.id)))
    iris = {
        name: getattr(city, name).select("id", iri=_build_row_iris(city, name)) for name in ENTITIES
    }

    def format_node(name: str, column: str) -> pl.Expr:
        return _format_iri(pl.col(column).replace_strict(iris[name]["id"], iris[name]["iri"]))

    yield from _describe_city(city, city_node, iris["sources"])
    subject = _format_iri(pl.col("iri"))
    for name, entity in ENTITIES.items():
        rows = getattr(city, name).with_columns(iris[name]["iri"])
        yield rows, subject, "rdf:type", _format_curie(entity.rdf_class)
        yield rows, subject, "skg:inCity", city_node
        for field in entity.fields:
            values = _select_non_null(rows, field)
            if isinstance(field, ReferenceField):
                referenced_node = format_node(field.target, field.column)
                source, target = (
                    (referenced_node, subject) if field.inverse else (subject, referenced_node)
                )
                yield values, source, field.predicate, target
            elif isinstance(field, IriField):
                namespace = PREFIXES[field.prefix] if field.prefix else ""
                yield (
                    values,
                    subject,
                    field.predicate,
                    _format_iri(namespace + pl.col(field.column)),
                )
            else:
                yield (
                    values,
                    subject,
                    field.predicate,
                    _format_literal(pl.col(field.column), field.datatype),
                )
        if name == "pois":
            rows = rows.with_columns(outline=pl.format("POINT ({} {})", "lon", "lat"))
        if "outline" in rows.columns:
            geometry = _format_iri(pl.col("iri") + GEOMETRY_FRAGMENT)
            yield rows, subject, "geo:hasGeometry", geometry
            yield rows, geometry, "geo:asWKT", _format_literal(pl.col("outline"), "geo:wktLiteral")
            wkt_type = pl.col("outline").str.extract(r"^([A-Z]+)")
            geometry_class = wkt_type.replace_strict(
                _GEOMETRY_CLASSES, default=expand_curie("geo:Geometry")
            )
            yield rows, geometry, "rdf:type", _format_iri(geometry_class)
    for name, (predicate, table_name) in RELATIONS.items():
        yield (
            getattr(city, name),
            format_node(table_name, "a"),
            predicate,
            format_node(table_name, "b"),
        )
    site_regions = city.pois.select("brand", "region").drop_nulls().unique(maintain_order=True)
    brand, region = format_node("brands", "brand"), format_node("regions", "region")
    yield site_regions, brand, "skg:hasSiteIn", region
    yield from _describe_imported_pois(city, iris)
    yield from _describe_tagged_names(city, iris)


def _describe_imported_pois(city: City, iris: dict[str, pl.DataFrame]) -> Iterator[_Statement]:
    """Link each POI that has no source record to its dataset, where that is unambiguous."""
    sources = city.sources.with_columns(iris["sources"]["iri"])
    is_user_dataset = pl.col("id").str.starts_with(_USER_SOURCE_PREFIX)
    base_iris = sources.filter(~is_user_dataset & pl.col("url").is_not_null())["iri"]
    if len(base_iris) > 1:
        base_iris = sources.filter(pl.col("supplies").list.len() > 0)["iri"]
    source = pl.lit(base_iris[0] if len(base_iris) == 1 else None, pl.String)
    for name, iri in sources.filter(is_user_dataset).select("name", "iri").iter_rows():
        source = (
            pl.when(pl.col("id").str.starts_with(f"{name}:")).then(pl.lit(iri)).otherwise(source)
        )
    rows = (
        city.pois.with_columns(iris["pois"]["iri"])
        .filter(pl.col("origins").list.len() == 0)
        .select("iri", source=source)
        .drop_nulls()
    )
    yield rows, _format_iri(pl.col("iri")), "prov:wasDerivedFrom", _format_iri(pl.col("source"))


def _describe_tagged_names(city: City, iris: dict[str, pl.DataFrame]) -> Iterator[_Statement]:
    language = build_language_expression(pl.col("text"), city.pois["name"])
    tagged_literal = pl.concat_str(_format_literal(pl.col("text")), pl.lit("@"), language)
    for name, column, predicate in _TAGGED_NAMES:
        rows = getattr(city, name).select(iris[name]["iri"], text=column)
        rows = _select_non_null(rows, LiteralField("text", predicate))
        subject = _format_iri(pl.col("iri"))
        yield rows.filter(language.is_not_null()), subject, predicate, tagged_literal


def _describe_city(city: City, city_node: pl.Expr, sources: pl.DataFrame) -> Iterator[_Statement]:
    city_row = pl.DataFrame({"id": [city.id], "name": [city.name]})
    yield city_row, city_node, "rdf:type", _format_curie("skg:City")
    yield city_row, city_node, "dcterms:identifier", _format_literal(pl.col("id"))
    yield city_row, city_node, "rdfs:label", _format_literal(pl.col("name"))
    graph = _format_iri(pl.lit(build_graph_iri(city.id)))
    yield city_row, graph, "rdf:type", _format_curie("void:Dataset")
    yield city_row, graph, "void:rootResource", city_node
    yield sources, graph, "prov:wasDerivedFrom", _format_iri(pl.col("iri"))
    if licence := get_effective_licence(city.sources["licence"]):
        yield city_row, graph, "dcterms:license", _format_iri(pl.lit(licence.url))


def _build_row_iris(city: City, name: str) -> pl.Series:
    iri_prefix = f"{build_city_iri(city.id)}/{ENTITIES[name].path}/"
    return pl.Series(
        [iri_prefix + encode_iri_segment(key) for key in getattr(city, name)["id"]], dtype=pl.String
    )


def _select_non_null(rows: pl.DataFrame, field: Field) -> pl.DataFrame:
    values = rows.select("iri", field.column)
    if values.schema[field.column] == pl.List:
        values = values.explode(field.column)
    return values.drop_nulls()


def _format_iri(text: pl.Expr) -> pl.Expr:
    return pl.concat_str(pl.lit("<"), text, pl.lit(">"))


def _format_curie(curie: str) -> pl.Expr:
    return pl.lit(f"<{expand_curie(curie)}>")


def _format_literal(value: pl.Expr, datatype: str | None = None) -> pl.Expr:
    text = value.cast(pl.String)
    if datatype:
        return pl.concat_str(pl.lit('"'), text, pl.lit(f'"^^<{expand_curie(datatype)}>'))
    text = text.str.replace_all(_INVALID_XML_CHARACTER, "\ufffd").str.replace_many(_ESCAPES)
    return pl.concat_str(pl.lit('"'), text, pl.lit('"'))
