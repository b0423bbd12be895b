"""Sizes past which input is refused at once. Each lies well above real use."""

from whytree._errors import InputError

NODES = 200_000_000
UNROLLED_NODES = 10_000_000  # added to trees whose splits combine columns
COMBINATIONS = 50_000_000  # of the values of the columns in one such split
ALL_COMBINATIONS = 500_000_000  # in all of them
COLUMNS = 100_000
CATEGORIES = 100_000
ENTRIES = 250_000_000  # of a sparse matrix, which is held as a dense one
MODEL_FILE_BYTES = 8 * 2**30
STORED_ITEMS = 2_000_000
STORED_ROWS = 100_000_000  # of which a result may store only their number
STORED_DEPTH = 32


def check_limit(what: str, count: int, limit: int) -> None:
    """Refuse a count that is past its limit."""
    if count > limit:
        raise InputError(f"Too many {what}: {count:,}, and whytree's limit is {limit:,}.")
