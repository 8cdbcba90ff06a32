"""The HTTP server."""

from kg_api.app import create_app as create_app
from kg_api.server import serve as serve
