"""Intervals and tests over per-item scores."""
