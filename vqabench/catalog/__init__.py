"""Where benchmarks come from: declarations, the registry, downloads and the cache."""
