"""Linear algebra: arrays in, coefficients out. `refits` and `path` build on the modules beside them."""
