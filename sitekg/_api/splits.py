"""Splits for other tools."""

from kg_services.split_export import load_pykeen_dataset as load_pykeen_dataset
