"""The front page, the ontology and liveness."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse, HTMLResponse

from kg_api.assets import list_vendor_files
from kg_core.errors import NotFoundError
from kg_core.taxonomy import load_taxonomy, read_ontology_file
from kg_services.report.templating import render_template
from kg_store.rdf.glossary import build_glossary
from kg_store.rdf.ontology_graph import serialize_ontology
from kg_store.sparql.protocol import negotiate_media_type

_ONTOLOGY_TYPES = (
    "text/turtle",
    "application/rdf+xml",
    "application/ld+json",
    "application/n-triples",
    "text/html",
)

STATIC_DIRECTORY = Path(__file__).parents[1] / "static"

# Allows only this server and, if the user enables them, OpenStreetMap's tiles.
_CONTENT_SECURITY_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; worker-src blob:; frame-ancestors 'none'; "
    "img-src 'self' data: blob: https://tile.openstreetmap.org; "
    "connect-src 'self' https://tile.openstreetmap.org"
)

router = APIRouter(tags=["Pages"])


@router.get("/", name="front_page", response_class=HTMLResponse)
def get_front_page() -> Response:
    """The map."""
    return FileResponse(
        STATIC_DIRECTORY / "index.html",
        headers={"Content-Security-Policy": _CONTENT_SECURITY_POLICY},
    )


@router.get("/vendor/{name}", include_in_schema=False)
def get_vendor_file(name: str) -> Response:
    path = list_vendor_files().get(name)
    if not path or not path.is_file():
        raise NotFoundError(
            f"There is no vendor file {name!r}. `sitekg serve --editor` downloads Yasgui."
        )
    return FileResponse(path)


@router.get(
    "/ontology",
    name="ontology",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in _ONTOLOGY_TYPES}}},
)
def get_ontology(request: Request) -> Response:
    """The OWL ontology with its SKOS taxonomy, in the format that `Accept` asks for."""
    media_type = negotiate_media_type(request.headers.get("accept"), _ONTOLOGY_TYPES)
    response = (
        HTMLResponse(
            render_template("ontology.html", glossary=build_glossary(), taxonomy=load_taxonomy())
        )
        if media_type == "text/html"
        else Response(serialize_ontology(media_type), media_type=media_type)
    )
    response.headers["Vary"] = "Accept"
    return response


@router.get(
    "/ontology/shapes",
    name="shapes",
    response_class=Response,
    responses={200: {"content": {"text/turtle": {}}}},
)
def get_shapes() -> Response:
    """The SHACL shapes that every city meets."""
    return Response(read_ontology_file("shapes.ttl"), media_type="text/turtle")


@router.get("/healthz", name="healthz")
async def get_health() -> dict[str, str]:
    """Liveness."""
    return {"status": "ok"}
