"""Runs from numbers that were computed elsewhere."""
