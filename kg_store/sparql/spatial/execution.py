"""Evaluation of a query that calls GeoSPARQL functions."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from kg_core.errors import QueryError
from kg_store.sparql.query_validation import find_syntax_error, validate_query
from kg_store.sparql.spatial.calls import check_calls, convert_arguments
from kg_store.sparql.spatial.filter_rewrite import FilterRewriter
from kg_store.sparql.spatial.functions import bind_functions
from kg_store.sparql.spatial.geometry_index import GeometryIndex
from kg_store.sparql.tokens import TokenTree, tokenize_query


def run_spatial_query(
    tree: TokenTree,
    run_query: Callable[..., Any],
    get_store_index: Callable[[], GeometryIndex],
    errors: list[QueryError],
) -> Any:
    """Return the lazy result. While it is consumed, a function's error is appended to `errors`.

    `run_query` is `Store.query`, bound to the request's dataset.
    """
    if syntax_error := find_syntax_error(tree.query):
        raise syntax_error

    def run_validated_query(query: str, errors: list[QueryError]) -> Any:
        validate_query(query)
        return run_query(query, custom_functions=bind_functions(errors))

    check_calls(tree)
    query = convert_arguments(tree)
    probe_errors: list[QueryError] = []
    run_probe = partial(run_validated_query, errors=probe_errors)
    # Where the rewrite fails, the query runs as it was written, and reports its own errors.
    with suppress(SyntaxError, ValueError, RecursionError, QueryError):
        rewritten = FilterRewriter(
            tokenize_query(query), run_probe, get_store_index
        ).rewrite_query()
        if not probe_errors:
            return run_validated_query(rewritten, errors)
    return run_validated_query(query, errors)
