"""Files and arrays to a Run, and saved runs."""
