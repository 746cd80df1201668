"""The compiled moves. Each leaves the posterior unchanged, and `sweep` puts them in order."""
