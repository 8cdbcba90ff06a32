"""Splits, metrics and the benchmark."""
