"""Changing-priors analysis and the re-split."""
