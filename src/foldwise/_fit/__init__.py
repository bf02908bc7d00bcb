"""Fitting models on a plan's splits."""
