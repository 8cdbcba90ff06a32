"""Publishing to another SPARQL server."""

from kg_services.publishing import PublishedGraph as PublishedGraph
from kg_services.publishing import publish as publish
