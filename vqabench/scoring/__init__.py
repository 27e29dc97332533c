"""Normalization, protocols, and one module of metrics per task."""
