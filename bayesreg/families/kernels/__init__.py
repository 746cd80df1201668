"""The families' compiled code. Importing any of it imports Numba."""
