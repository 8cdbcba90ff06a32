"""Datasets that arrive over HTTP: their files, their preview, their review and their commit."""
