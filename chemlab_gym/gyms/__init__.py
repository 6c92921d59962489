"""Gymnasium's single and vector environments."""
