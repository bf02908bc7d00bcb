"""Scenarios whose truth is known, and the studies that measure foldwise on them."""
