"""The point model: how well a location's surroundings suit a brand."""
