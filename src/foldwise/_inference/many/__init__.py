"""Evidence from many places: ranks over data sets, and random-effects summaries over centres."""
