"""Frozen results, and how each reads."""
