"""Exact refits of linear models, which share their work between folds. docs/speed.md explains them."""
