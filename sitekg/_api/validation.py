"""SHACL validation."""

from kg_services.validation import validate as validate
from kg_store.rdf.shacl import Violation as Violation
