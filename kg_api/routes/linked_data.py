"""Each instance IRI, less `https://w3id.org/sitekg`, as a page or as RDF, and the store's VoID."""

from fastapi import APIRouter, Request, Response
from starlette.convertors import PathConvertor, register_url_convertor

from kg_api.dependencies import ServedStore
from kg_api.query_execution import run_queries
from kg_services.linked_data import QueryFunction, describe_resource, summarize_graphs
from kg_services.report.templating import render_template
from kg_store.rdf.namespaces import BASE
from kg_store.rdf.resources import build_resource_iri, build_resource_page, convert_ntriples
from kg_store.rdf.void import serialize_void
from kg_store.sparql.protocol import GRAPH_TYPES, negotiate_media_type

_RESOURCE_TYPES = (*GRAPH_TYPES, "text/html")
_HEADERS = {"Vary": "Accept"}


class _TextConvertor(PathConvertor):
    regex = "(?s:.*)"  # An id can contain a line break.


register_url_convertor("text", _TextConvertor())

router = APIRouter(tags=["Linked data"], default_response_class=Response)


@router.get(
    "/.well-known/void",
    name="void",
    responses={200: {"content": {media_type: {} for media_type in GRAPH_TYPES}}},
)
async def get_void(request: Request, store: ServedStore) -> Response:
    """Each city's graph in VoID, with its licence and its counts by class and property."""
    media_type = negotiate_media_type(request.headers.get("accept"), GRAPH_TYPES)
    summaries = await run_queries(
        request, store, lambda run_query: summarize_graphs(run_query, store.get_snapshot())
    )
    document_url, endpoint_url = (str(request.url_for(name)) for name in ("void", "query_by_get"))
    body = serialize_void(document_url, endpoint_url, summaries, media_type)
    return Response(body, media_type=media_type, headers=_HEADERS)


async def get_resource(request: Request, store: ServedStore) -> Response:
    media_type = negotiate_media_type(request.headers.get("accept"), _RESOURCE_TYPES)
    root_path = request.scope.get("root_path", "")
    path = request.scope["path"].removeprefix(f"{root_path}/")
    iri = build_resource_iri(path)

    def render_resource(run_query: QueryFunction) -> bytes | str:
        ntriples = describe_resource(run_query, iri)
        if media_type != "text/html":
            return convert_ntriples(ntriples, media_type)
        entries = store.get_snapshot().manifest.cities
        kind, _, remainder = path.partition("/")
        entry = entries.get(remainder.partition("/")[0]) if kind != "category" else None
        return render_template(
            "resource.html",
            page=build_resource_page(iri, ntriples),
            base=BASE,
            root=f"{root_path}/",
            credit=entry.newest.credit if entry else "",
        )

    body = await run_queries(request, store, render_resource)
    return Response(body, media_type=media_type, headers=_HEADERS)


for _path in ("/city/{path:text}", "/graph/{city}", "/category", "/category/{category}"):
    router.add_api_route(_path, get_resource, methods=["GET", "HEAD"], include_in_schema=False)
