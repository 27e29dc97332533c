"""The answer inside a reply.

Extractors see the reply, the question and the options, and never the references. Each returns
None for a reply that it can't read, and takes time in proportion to the reply's length.
"""
