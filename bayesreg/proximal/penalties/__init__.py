"""Penalties: each is a value, a prox and the traits that open a faster way to its minimiser."""
