"""Regularised regression in which a prior is a penalty."""
