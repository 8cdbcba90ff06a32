"""A brand's market under the Huff model."""
