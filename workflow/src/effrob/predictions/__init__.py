"""Predictions that were made elsewhere, from a file to rankings. Needs no torch."""
