"""Untrusted SPARQL queries: validated, and run in worker processes with resource limits."""
