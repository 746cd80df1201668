"""Scalar loops compiled by Numba. Import each only where it is first needed."""
