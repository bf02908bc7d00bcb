"""Figures of results. One module per figure, and one table of them in plot.py."""
