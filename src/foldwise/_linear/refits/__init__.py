"""Exact refits of ridge, lasso and logistic models that share work between folds, and say which are sure."""
