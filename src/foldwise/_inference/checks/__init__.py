"""Doubts that the evidence itself shows. A healthy run raises none. The thresholds are heuristics."""
