"""Readers for tables, point lists and boundary files."""
