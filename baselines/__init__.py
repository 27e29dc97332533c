"""Baselines and comparison models, one file each."""
