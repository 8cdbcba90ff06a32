"""RDF and Oxigraph: a city to triples and back, snapshots, guarded queries."""
