"""Use cases. The only layer that combines `kg_build`, `kg_models` and `kg_store`."""
