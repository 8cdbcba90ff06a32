"""The mapping from a city's columns to triples, shared by the serializer and the deserializer."""

from typing import NamedTuple


class LiteralField(NamedTuple):
    """A column of literals. Without a datatype they are strings."""

    column: str
    predicate: str
    datatype: str | None = None


class IriField(NamedTuple):
    """A column of IRIs outside the city's graph, held without their namespace's prefix."""

    column: str
    predicate: str
    prefix: str | None = None


class ReferenceField(NamedTuple):
    """A column of ids in another of the city's tables. `inverse` links point at the row."""

    column: str
    predicate: str
    target: str
    inverse: bool = False


Field = LiteralField | IriField | ReferenceField


class EntityMapping(NamedTuple):
    """One table. `path` is the part of its rows' IRIs between the city and the id."""

    rdf_class: str
    path: str
    fields: tuple[Field, ...]


_IDENTITY_FIELDS = (LiteralField("id", "dcterms:identifier"), LiteralField("name", "rdfs:label"))

ENTITIES = {
    "sources": EntityMapping(
        "skg:Source",
        "source",
        (
            *_IDENTITY_FIELDS,
            IriField("url", "prov:hadPrimarySource"),
            IriField("licence", "dcterms:license"),
            LiteralField("credit", "dcterms:rights"),
            LiteralField("date", "dcterms:date", "xsd:date"),
            IriField("supplies", "skg:supplies", "skg"),
        ),
    ),
    "regions": EntityMapping(
        "skg:Region", "region", (*_IDENTITY_FIELDS, LiteralField("district", "skg:district"))
    ),
    "measures": EntityMapping(
        "skg:Measurement",
        "measurement",
        (
            *_IDENTITY_FIELDS,
            ReferenceField("region", "skg:ofRegion", "regions"),
            LiteralField("value", "skg:value", "xsd:double"),
        ),
    ),
    "areas": EntityMapping("skg:BusinessArea", "area", _IDENTITY_FIELDS),
    "brands": EntityMapping(
        "skg:Brand",
        "brand",
        (
            *_IDENTITY_FIELDS,
            IriField("category", "skg:mainCategory", "category"),
            IriField("wikidata", "skg:wikidata", "wd"),
            IriField("former_wikidata", "skg:formerWikidata", "wd"),
            IriField("owners", "skg:ownedBy", "wd"),
            LiteralField("aliases", "skos:altLabel"),
        ),
    ),
    "pois": EntityMapping(
        "skg:POI",
        "poi",
        (
            *_IDENTITY_FIELDS,
            ReferenceField("brand", "skg:brandOf", "brands", inverse=True),
            LiteralField("matched_by", "skg:matchedBy"),
            IriField("category", "skg:categoryOf", "category"),
            LiteralField("lon", "wgs84:long", "xsd:double"),
            LiteralField("lat", "wgs84:lat", "xsd:double"),
            ReferenceField("region", "skg:locateAt", "regions"),
            ReferenceField("area", "skg:belongTo", "areas"),
            LiteralField("order", "skg:sourceOrder", "xsd:integer"),
            IriField("origins", "prov:wasDerivedFrom"),
        ),
    ),
}

RELATIONS = {
    "near_by": ("skg:nearBy", "regions"),
    "similar": ("skg:similar", "regions"),
    "competitive": ("skg:competitive", "brands"),
    "related": ("skg:related", "brands"),
}
"""Each table of links, with its predicate and the table whose rows it joins."""

GEOMETRY_FRAGMENT = "#geometry"
