"""A city as RDF: vocabulary, mapping, validation and exports."""
