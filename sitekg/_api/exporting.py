"""Exports."""

from kg_services.export import export as export
