"""Forwarding of a query to another SPARQL server, after the same validation as a local one.

That server may accept more than standard SPARQL: Virtuoso runs SQL functions and fetches what FROM
names. So a query must parse here, call only known functions and name only the store's graphs.
"""

import re
from functools import cache
from itertools import chain

import httpx
import pyoxigraph
from pyoxigraph import QueryResultsFormat, RdfFormat

from kg_core.errors import InputError, QueryError
from kg_store.rdf.namespaces import PREFIXES
from kg_store.sparql.protocol import QueryJob, QueryResult
from kg_store.sparql.results import CappedBuffer, serialize_result

_HTML_TAG = re.compile(r"</?\w+>|<!DOCTYPE[^>]*>")
_FUNCTION_NAMESPACES = (PREFIXES["xsd"], PREFIXES["geof"])
# Virtuoso marks a truncated result with one of these, and still returns status 200.
_TRUNCATION_HEADERS = ("X-SPARQL-MaxRows", "X-SQL-State")
# An engine may take an empty list of graphs to mean all that it holds.
_NO_GRAPH = "urn:x-sitekg:no-graph"


def parse_server_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host:
            return url
    except httpx.InvalidURL:
        pass
    raise InputError("Give the server's full URL, starting with http:// or https://.")


def summarize_error_page(error_page: bytes) -> str:
    text = error_page[:2000].decode(errors="replace")
    return " ".join(_HTML_TAG.sub(" ", text).split())[:300]


def query_endpoint(job: QueryJob, endpoint: str, limit_mb: float) -> QueryResult:
    """Run `job` at `endpoint`. The result is reserialized, so every engine has the same formats."""
    from kg_store.sparql.query_parser import parse_query

    query = parse_query(job.query)
    for iri in query.function_iris:
        if not iri.startswith(_FUNCTION_NAMESPACES):
            raise QueryError(f"<{iri[:200]}> is not a SPARQL or GeoSPARQL function.")
    request_dataset = job.default_graphs, job.named_graphs
    query_dataset = query.default_graphs, query.named_graphs
    store_graphs = list(job.available_graphs)
    if unknown_graphs := set(chain(*request_dataset, *query_dataset)) - set(store_graphs):
        raise QueryError(f"<{min(unknown_graphs)[:200]}> is not one of the store's graphs.")
    default_graphs, named_graphs = next(
        filter(any, (request_dataset, query_dataset, (store_graphs, store_graphs)))
    )
    fields = {
        "query": query.text,
        "default-graph-uri": default_graphs or [_NO_GRAPH],
        "named-graph-uri": named_graphs or [_NO_GRAPH],
    }
    # Oxigraph's XML parser would trim the spaces at a literal's ends.
    is_graph = query.form in ("CONSTRUCT", "DESCRIBE")
    accept = "text/turtle" if is_graph else "application/sparql-results+json"
    body = CappedBuffer(limit_mb)
    try:
        with _get_http_client().stream(
            "POST", endpoint, data=fields, headers={"Accept": accept}
        ) as response:
            for chunk in response.iter_bytes():
                body.write(chunk)
    except httpx.HTTPError as error:
        raise _build_gateway_error(f"did not answer ({type(error).__name__}).") from None
    if not response.is_success:
        summary = summarize_error_page(body.getvalue())
        if response.status_code == 400:
            raise QueryError(f"The SPARQL server refused the query: {summary}")
        raise _build_gateway_error(f"answered HTTP {response.status_code}: {summary}")
    if any(header in response.headers for header in _TRUNCATION_HEADERS):
        raise _build_gateway_error(
            "cut its answer short. Add a LIMIT, or raise that server's limits."
        )
    if not response.headers.get("Content-Type", "").startswith(accept):
        raise _build_gateway_error(f"did not answer in {accept}. Check --sparql-endpoint.")
    try:
        return serialize_result(_parse_result(body.getvalue(), query.form), job.accept, limit_mb)
    except (SyntaxError, RuntimeError, ValueError) as error:
        raise _build_gateway_error(f"sent a broken answer: {str(error)[:200]}") from None


def _parse_result(body: bytes, form: str) -> object:
    if form not in ("SELECT", "ASK"):
        return pyoxigraph.parse(body, RdfFormat.TURTLE)
    result = pyoxigraph.parse_query_results(body, QueryResultsFormat.JSON)
    if form == "ASK" and isinstance(result, pyoxigraph.QuerySolutions):
        # Virtuoso can return solutions instead, which hold a 1 for true.
        is_true = any(row[0].value == "1" for row in result)
        return pyoxigraph.Store().query("ASK {}" if is_true else "ASK { FILTER(false) }")
    return result


def _build_gateway_error(failure: str) -> QueryError:
    return QueryError(f"The SPARQL server behind this one {failure}", 502)


@cache
def _get_http_client() -> httpx.Client:
    # The worker's query timeout bounds the other phases.
    return httpx.Client(timeout=httpx.Timeout(None, connect=5))
