"""Baseline models: subsets and mixtures, probes and the training loop."""
