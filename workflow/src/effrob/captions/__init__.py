"""Labelling a test set from captions or tags."""
