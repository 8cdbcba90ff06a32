"""SPARQL."""

from kg_services.queries import QueryRows as QueryRows
from kg_services.queries import query as query
from kg_store.sparql.example_queries import Example as Example
from kg_store.sparql.example_queries import example as example
from kg_store.sparql.example_queries import examples as examples
