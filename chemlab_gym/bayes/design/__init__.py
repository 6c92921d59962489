"""The choice of the next reading or operation."""
