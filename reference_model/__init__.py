"""Grounded Seq2Seq, its ablations and its recipes."""
