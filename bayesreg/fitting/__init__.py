"""Runs a solver or a sampler on a regression, and builds the result."""
