"""Projections, spatial joins and point matching."""
