"""The elastic-net path of one training set. Importing its solvers loads numba."""
