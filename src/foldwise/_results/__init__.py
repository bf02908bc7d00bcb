"""Frozen data, one small type per question. How each reads is in `_present`."""
