"""The SPARQL 1.1 Protocol's query operation."""

from datetime import date
from typing import Any
from urllib.parse import parse_qs, quote

from fastapi import APIRouter, Request, Response

from kg_api.dependencies import ServedStore
from kg_api.query_execution import run_queries
from kg_core.errors import QueryError
from kg_services.store import Store
from kg_store.sparql.protocol import (
    GRAPH_TYPES,
    MAX_QUERY_CHARACTERS,
    SOLUTION_TYPES,
    negotiate_media_type,
)
from kg_store.sparql.query_validation import READ_ONLY_MESSAGE
from kg_store.sparql.service_description import describe_service

MAX_BODY_BYTES = 4 * MAX_QUERY_CHARACTERS
HINT_HEADER = "Sitekg-Hint"

_FORM_TYPE = "application/x-www-form-urlencoded"
_QUERY_TYPE = "application/sparql-query"
_HEADERS = {"Vary": "Accept"}

_Parameters = dict[str, list[str]]

_RESULTS: dict[int | str, dict[str, Any]] = {
    200: {"content": {media_type: {} for media_type in SOLUTION_TYPES + GRAPH_TYPES}}
}
_STRING_SCHEMA = {"type": "string"}
_IRI_LIST_SCHEMA = {"type": "array", "items": _STRING_SCHEMA}
_SCHEMAS = {
    "query": _STRING_SCHEMA,
    "default-graph-uri": _IRI_LIST_SCHEMA,
    "named-graph-uri": _IRI_LIST_SCHEMA,
    "as-of": {"type": "string", "format": "date"},
}
_URL_PARAMETERS = [
    {"name": name, "in": "query", "schema": schema} for name, schema in _SCHEMAS.items()
]
_REQUEST_BODY = {
    "required": True,
    "content": {
        _QUERY_TYPE: {"schema": _STRING_SCHEMA, "example": "SELECT * { ?city a skg:City }"},
        _FORM_TYPE: {"schema": {"type": "object", "properties": _SCHEMAS, "required": ["query"]}},
    },
}

router = APIRouter(tags=["SPARQL"], default_response_class=Response, responses=_RESULTS)


@router.get("/sparql", name="query_by_get", openapi_extra={"parameters": _URL_PARAMETERS})
async def handle_get(request: Request, store: ServedStore) -> Response:
    """Run `query`. With no parameters, describe the service."""
    if parameters := _parse_parameters(request.scope["query_string"]):
        return await _run_query(request, store, parameters)
    media_type = negotiate_media_type(request.headers.get("accept"), GRAPH_TYPES)
    endpoint = str(request.url_for("query_by_get"))
    body = describe_service(endpoint, store.get_snapshot().manifest.cities, media_type)
    return Response(body, media_type=media_type, headers=_HEADERS)


@router.post(
    "/sparql",
    name="query_by_post",
    openapi_extra={"parameters": _URL_PARAMETERS[1:], "requestBody": _REQUEST_BODY},
)
async def handle_post(request: Request, store: ServedStore) -> Response:
    """Run a query sent as a form or as the body."""
    content_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if content_type == "application/sparql-update":
        raise QueryError(READ_ONLY_MESSAGE)
    if content_type not in (_FORM_TYPE, _QUERY_TYPE):
        raise QueryError(f"Send the query as {_QUERY_TYPE} or {_FORM_TYPE}.", 415)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise QueryError(f"A request's body can have at most {MAX_BODY_BYTES:,} bytes.", 413)
    parameters = _parse_parameters(request.scope["query_string"])
    body_parameters = (
        _parse_parameters(bytes(body))
        if content_type == _FORM_TYPE
        else {"query": [_decode_utf8(bytes(body))]}
    )
    for name, values in body_parameters.items():
        parameters.setdefault(name, []).extend(values)
    return await _run_query(request, store, parameters)


async def _run_query(request: Request, store: Store, parameters: _Parameters) -> Response:
    if "update" in parameters:
        raise QueryError(READ_ONLY_MESSAGE)
    if "as_of" in parameters:
        raise QueryError(
            "The SPARQL endpoint spells `as_of` as `as-of`, like its other parameters."
        )
    if len(parameters.get("query", [])) != 1:
        raise QueryError("Give exactly one `query` parameter.")
    try:
        as_of = date.fromisoformat(parameters["as-of"][0]) if "as-of" in parameters else None
    except ValueError:
        raise QueryError(
            f"`as-of` must be a date such as 2026-03-09, got {parameters['as-of'][0][:50]!r}."
        ) from None
    result = await run_queries(
        request,
        store,
        lambda run_query: run_query(
            parameters["query"][0],
            ",".join(request.headers.getlist("accept")),
            as_of=as_of,
            default_graphs=[iri for iri in parameters.get("default-graph-uri", []) if iri],
            named_graphs=[iri for iri in parameters.get("named-graph-uri", []) if iri],
            endpoint=request.app.state.sparql_endpoint,
        ),
    )
    response = Response(result.body, media_type=result.media_type, headers=_HEADERS)
    for hint in result.hints:
        response.headers.append(HINT_HEADER, quote(hint, safe=" ,:?^"))
    return response


def _parse_parameters(encoded: bytes) -> _Parameters:
    try:
        return parse_qs(
            _decode_utf8(encoded), keep_blank_values=True, errors="strict", max_num_fields=1000
        )
    except ValueError:
        raise QueryError("Send at most 1,000 parameters, percent-encoded from UTF-8.") from None


def _decode_utf8(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise QueryError("The request must be in UTF-8.") from None
