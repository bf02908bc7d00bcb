"""The cross-validated elastic-net path."""
