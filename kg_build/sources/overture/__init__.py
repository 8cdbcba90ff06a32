"""Overture Maps places."""
