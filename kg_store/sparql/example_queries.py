"""The example queries that ship with sitekg."""

import re
from dataclasses import dataclass
from importlib.resources import files

from pyoxigraph import Literal

from kg_core.names import NameIndex, normalize_city_id
from kg_core.tabular import RecordList
from kg_store.rdf.namespaces import ONTOLOGY_GRAPH, PREFIXES, build_graph_iri

_BRAND_BINDING = re.compile(r'VALUES \?name \{ "[^"]*" \}')


@dataclass(frozen=True)
class Example:
    """`query` declares its own prefixes, so that it runs on any SPARQL server."""

    name: str
    title: str
    query: str


def spans_cities(query: str) -> bool:
    """Return whether an example's query reads other cities than its own, which is `?home`."""
    return "dcterms:identifier ?home" in query


def examples(brand: str | None = None, city: str | None = None) -> RecordList[Example]:
    """Return every example, about the exact name `brand` and within `city` if they are given."""
    records = RecordList(Example)
    for file in sorted(files("kg_store.sparql").joinpath("examples").iterdir(), key=str):
        title, text = file.read_text(encoding="utf-8").split("\n", 1)
        declarations = [f"PREFIX {p}: <{iri}>\n" for p, iri in PREFIXES.items() if f"{p}:" in text]
        if city is not None:
            text = _bind_city(text, normalize_city_id(city))
        if brand is not None:
            text = _BRAND_BINDING.sub(lambda _: f"VALUES ?name {{ {Literal(brand)} }}", text)
        name = file.name.removesuffix(".rq")
        records.append(Example(name, title.removeprefix("# "), "".join(declarations) + text))
    return records


def example(name: str, brand: str | None = None, city: str | None = None) -> Example:
    """Return the example called `name`."""
    all_examples = examples(brand, city)
    return all_examples[
        NameIndex("example", [entry.name for entry in all_examples]).find_index(name)
    ]


def _bind_city(text: str, city: str) -> str:
    """Restrict the dataset to `city`. An example that spans cities only starts from it."""
    if spans_cities(text):
        return text.replace("WHERE {", f"WHERE {{\n  VALUES ?home {{ {Literal(city)} }}", 1)
    dataset = f"\nFROM <{build_graph_iri(city)}>\nFROM <{ONTOLOGY_GRAPH}>\nWHERE {{"
    return text.replace(" WHERE {", dataset, 1)
