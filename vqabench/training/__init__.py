"""The one training engine, with batching, checkpoints and the layers that models share."""
