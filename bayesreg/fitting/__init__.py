"""Runs a solver or a sampler on a design, a family and a prior, and builds the result."""
