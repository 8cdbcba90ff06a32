"""Deserialization of a city's tables from its graph, with SPARQL."""

from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pyoxigraph
from pyoxigraph import NamedNode, QueryResultsFormat, QuerySolutions, Variable

from kg_core.city import City
from kg_core.schemas import LINKS, SCHEMAS, build_category_table, build_table
from kg_store.rdf.mapping import ENTITIES, GEOMETRY_FRAGMENT, RELATIONS, IriField, ReferenceField
from kg_store.rdf.namespaces import PREFIXES, build_city_iri, build_graph_iri, expand_curie

# Oxigraph binds only variables that a query selects.
_PAIRS_QUERY = "SELECT ?subject ?predicate ?object { ?subject ?predicate ?object }"


def deserialize_city(index: pyoxigraph.Store, city: str) -> City:
    predicates = list(
        {field.predicate for entity in ENTITIES.values() for field in entity.fields}
        | {predicate for predicate, _ in RELATIONS.values()}
        | {"geo:asWKT"}
    )
    with ThreadPoolExecutor(4) as executor:
        pair_tables = executor.map(
            lambda predicate: _select_pairs(index, city, predicate), predicates
        )
        pairs = dict(zip(predicates, pair_tables, strict=True))
    ids = pairs["dcterms:identifier"]
    # The serializer derives a link to one of the city's own sources, so no table holds it.
    is_own_source = pl.col("object").str.starts_with(f"{build_city_iri(city)}/source/")
    pairs["prov:wasDerivedFrom"] = pairs["prov:wasDerivedFrom"].filter(~is_own_source)

    def map_iris_to_ids(column: str) -> pl.Expr:
        return pl.col(column).replace_strict(ids["subject"], ids["object"], return_dtype=pl.String)

    tables = {"categories": build_category_table()}
    for name, entity in ENTITIES.items():
        schema = SCHEMAS[name]
        iri_prefix = f"{build_city_iri(city)}/{entity.path}/"
        rows = ids.select("subject").filter(pl.col("subject").str.starts_with(iri_prefix))
        for field in entity.fields:
            values, value = pairs[field.predicate], pl.col("object")
            if isinstance(field, ReferenceField):
                if field.inverse:
                    values = values.select(subject="object", object="subject")
                value = map_iris_to_ids("object")
            elif isinstance(field, IriField) and field.prefix:
                value = value.str.strip_prefix(PREFIXES[field.prefix])
            values = values.select("subject", value.alias(field.column))
            if schema[field.column] == pl.List:
                values = values.group_by("subject").agg(field.column)
            rows = rows.join(values, on="subject", how="left")
        if "outline" in schema:
            owner = pl.col("subject").str.strip_suffix(GEOMETRY_FRAGMENT)
            rows = rows.join(pairs["geo:asWKT"].select(owner, outline="object"), on="subject")
        tables[name] = build_table(schema, rows)
    for name, (predicate, _) in RELATIONS.items():
        links = pairs[predicate].select(a=map_iris_to_ids("subject"), b=map_iris_to_ids("object"))
        tables[name] = build_table(LINKS, links)
    label = pairs["rdfs:label"].filter(subject=build_city_iri(city))["object"].item()
    return City(id=city, name=label, **tables)


def _select_pairs(index: pyoxigraph.Store, city: str, predicate: str) -> pl.DataFrame:
    solutions = index.query(
        _PAIRS_QUERY,
        default_graph=NamedNode(build_graph_iri(city)),
        substitutions={Variable("predicate"): NamedNode(expand_curie(predicate))},
    )
    assert isinstance(solutions, QuerySolutions)
    text = solutions.serialize(format=QueryResultsFormat.CSV) or b""
    return pl.read_csv(text, infer_schema=False, columns=["subject", "object"])
