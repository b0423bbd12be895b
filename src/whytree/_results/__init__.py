"""What every result shares, and batches of results."""
