"""Use cases about one brand or concept."""
