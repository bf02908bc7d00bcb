"""Files and frames in, saved runs out."""
