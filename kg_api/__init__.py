"""The HTTP server: SPARQL, REST and the ontology."""
