"""The offline map of a city: its features, labels and vector tiles."""
