"""Reading the result files and tables that people already have."""
