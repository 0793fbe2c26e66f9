"""Effective robustness of image classifiers, against single- and multi-ID baselines."""

__version__ = "0.3.0"
