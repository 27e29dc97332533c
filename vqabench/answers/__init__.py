"""Answers as text: extraction from replies, normalization and the protocols."""
