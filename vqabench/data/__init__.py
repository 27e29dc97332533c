"""Benchmarks and predictions: readers, registry, cache and the built-in sets."""
