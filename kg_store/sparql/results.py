"""Serialization of a query result, in the negotiated format and within the size limit."""

import io
from typing import Any

import pyoxigraph
from pyoxigraph import QueryBoolean, QueryResultsFormat, QuerySolutions, RdfFormat

from kg_core.errors import QueryError
from kg_store.rdf.namespaces import PREFIXES
from kg_store.sparql.protocol import GRAPH_TYPES, SOLUTION_TYPES, QueryResult, negotiate_media_type


class CappedBuffer(io.BytesIO):
    def __init__(self, limit_mb: float) -> None:
        self._limit_mb = limit_mb

    def write(self, data: Any) -> int:
        if self.tell() + len(data) > self._limit_mb * 2**20:
            raise QueryError(
                f"The result is larger than {self._limit_mb:g} MB. Add a LIMIT, use "
                "`sitekg export`, or raise SITEKG_QUERY_RESULT_MB.",
                422,
            )
        return super().write(data)


def serialize_result(result: Any, accept: str, limit_mb: float) -> QueryResult:
    """`result` is solutions, a boolean, or any iterable of triples."""
    output = CappedBuffer(limit_mb)
    if isinstance(result, QuerySolutions | QueryBoolean):
        media_type = negotiate_media_type(accept, SOLUTION_TYPES)
        result.serialize(output, QueryResultsFormat.from_media_type(media_type))
    else:
        media_type = negotiate_media_type(accept, GRAPH_TYPES)
        rdf_format = RdfFormat.from_media_type(media_type)
        pyoxigraph.serialize(result, output, rdf_format, prefixes=PREFIXES)
    return QueryResult(media_type, output.getvalue())
