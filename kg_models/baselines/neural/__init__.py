"""The baselines in torch: one short file for each model, over one training loop."""
