"""The text of reasons."""
