"""The user's store lists and region data."""
