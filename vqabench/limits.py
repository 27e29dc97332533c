"""Limits on input, each well above what real benchmarks need. docs/files.md lists them."""

FILE_BYTES = 4 * 2**30
# Real files pack 10 to 50 times. Small ones may pack better, so the ratio has a floor.
PACKING_RATIO = 400
ALWAYS_UNPACKED_BYTES = 128 * 2**20
RECORDS = 20_000_000
COLUMNS = 1_000
CELLS = 200_000_000
HUMAN_ANSWERS = 1_000
LIST_CELL_CHARACTERS = 1_000_000
# The size of a confidence, a probability or a coordinate, so that sums and products stay finite.
NUMBER = 1e100
RESAMPLES = 10_000_000
REGIONS = 4_096
FEATURE_WIDTH = 16_384
FEATURE_LINE_BYTES = 384 * 2**20


def unpacked_bytes(packed_bytes: int) -> int:
    """The most that a compressed file of this size may unpack to."""
    return min(FILE_BYTES, max(ALWAYS_UNPACKED_BYTES, packed_bytes * PACKING_RATIO))
