"""Mutated inputs give a result or a `SitekgError`. SITEKG_EXAMPLES sets how many."""

from contextlib import suppress

import pyoxigraph
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sitekg
from kg_api.middleware.access import parse_host_name
from kg_store.rdf.namespaces import PREFIXES
from kg_store.sparql import query_parser, query_validation
from kg_store.sparql.protocol import SOLUTION_TYPES, negotiate_media_type
from tests.support.mutation import PIECES, mutate_text
from tests.support.processes import run_mock_server


@given(mutate_text("text/csv;q=0.5, */*;q=0.1", "[::1]:8000", "localhost"))
def test_mutated_header_is_parsed_or_refused(text):
    assert (parse_host_name(text) or "") in text.lower()
    with suppress(sitekg.QueryError):
        assert negotiate_media_type(text, SOLUTION_TYPES) in SOLUTION_TYPES


@pytest.fixture(scope="module")
def mock_server():
    with run_mock_server(lambda _: (500, {}, b"")) as server:
        yield server


WORDS = st.sampled_from(
    ["SERVICE", "service", "SILENT", "seqvice", "\\u0053", "'''", "true", "?x", "FROM"]
)


@given(
    mutate_text(
        "ASK { SERVICE <§> {} }",
        "PREFIX : <§> SELECT * { BIND ('service' AS ?x) # service\n SERVICE SILENT :x { ?s ?p ?o } }",
        "PREFIX service: <§> ASK { OPTIONAL { ?s ?p service:x {} } FILTER (<a:f>(1 < 2)) }",
        "SELECT * FROM <§> { VALUES ?service { <§> } GRAPH ?service { ?s ?p '''\n''' } }",
        pieces=PIECES | WORDS,
    )
)
def test_validated_query_sends_no_request(mock_server, template):
    url, requests = mock_server
    query = template.replace("<§>", f"<{url}/>")
    # A mutation must not introduce another URL.
    if "//" in template:
        return
    with suppress(sitekg.QueryError, SyntaxError, RuntimeError, OSError):
        query_validation.validate_query(query)
        result = pyoxigraph.Store().query(query, prefixes=PREFIXES)
        result.serialize(format=pyoxigraph.QueryResultsFormat.JSON)
        query_parser.parse_query(query)
    assert requests == []
