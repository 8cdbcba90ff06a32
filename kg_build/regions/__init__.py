"""Regions and business areas: their outlines, their names and the POIs in them."""
