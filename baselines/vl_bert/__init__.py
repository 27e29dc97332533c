"""VL-BERT, and the word pieces, captions and batches that only it uses."""
