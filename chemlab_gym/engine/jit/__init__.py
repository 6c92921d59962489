"""All that leans on Numba's internals."""
