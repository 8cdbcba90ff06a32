"""Readers, brand resolution, and the stages that build a city from source files."""
