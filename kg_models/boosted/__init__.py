"""The default ranker."""
