"""The form, dataset and functions of a query. Oxigraph exposes no syntax tree, so rdflib parses."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import urljoin

from pyparsing import ParseException
from rdflib.plugins.sparql.algebra import traverse
from rdflib.plugins.sparql.parser import parseQuery

from kg_core.errors import QueryError
from kg_store.rdf.namespaces import BASE, PREFIXES
from kg_store.sparql.query_validation import find_syntax_error

# Engines decode these at different stages, so one can see a keyword where another sees a string.
_CODE_POINT_ESCAPE = re.compile(r"\\[uU]")


@dataclass(frozen=True)
class ParsedQuery:
    text: str
    """The query, with its base IRI and a declaration of each built-in prefix that it uses."""
    form: str
    default_graphs: list[str]
    named_graphs: list[str]
    function_iris: list[str]


@lru_cache(maxsize=64)
def parse_query(query: str) -> ParsedQuery:
    """Parse `query`, which must have passed `validate_query`."""
    if _CODE_POINT_ESCAPE.search(query):
        raise QueryError(r"This endpoint takes no \u escapes. Write the character itself.")
    if syntax_error := find_syntax_error(query):
        raise syntax_error
    try:
        prologue, tree = parseQuery(query)
    except ParseException as error:
        raise SyntaxError(str(error)) from None
    except RecursionError:
        raise QueryError("The query is nested too deeply. Simplify it.", 422) from None
    declared = {node.prefix or "": node.iri for node in prologue if node.name == "PrefixDecl"}
    namespaces = PREFIXES | declared
    has_base = any(node.name == "Base" for node in prologue)
    function_iris = []

    def resolve_iri(term: Any) -> str:
        if getattr(term, "name", None) == "pname":
            return str(namespaces[term.prefix or ""]) + (term.localname or "")
        # A relative IRI under the query's own BASE stays relative, so it names no known graph.
        is_relative = ":" not in term and not has_base
        return urljoin(BASE, str(term)) if is_relative else str(term)

    def collect_function_iri(node: Any) -> None:
        if getattr(node, "name", None) == "Function":
            function_iris.append(resolve_iri(node.iri))

    traverse(tree, visitPre=collect_function_iri)
    clauses = tree.datasetClause or ()
    missing_declarations = [
        f"PREFIX {prefix}: <{iri}> "
        for prefix, iri in PREFIXES.items()
        if prefix not in declared and f"{prefix}:" in query
    ]
    return ParsedQuery(
        ("" if has_base else f"BASE <{BASE}> ") + "".join(missing_declarations) + query,
        tree.name.removesuffix("Query").upper(),
        [resolve_iri(clause.default) for clause in clauses if "default" in clause],
        [resolve_iri(clause.named) for clause in clauses if "named" in clause],
        function_iris,
    )
