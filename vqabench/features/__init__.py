"""The HDF5 feature store, its importers and the extractor."""
