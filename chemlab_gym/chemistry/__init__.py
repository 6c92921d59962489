"""Buffers, acid-base equilibria and pH, for families and for fits."""
