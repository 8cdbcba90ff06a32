"""Sales forecasts for candidate sites, from the figures in a store list."""
