"""The built-in synthetic benchmarks, all asked about one set of rendered scenes."""
