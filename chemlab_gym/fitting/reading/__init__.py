"""Reads files of measured data, as people and instruments save them."""
