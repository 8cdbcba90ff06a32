"""Rankers, their training, saved models and their evaluation."""
