"""Recognising the estimators that `_linear.refits` can stand in for. docs/speed.md explains the guards."""
