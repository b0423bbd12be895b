"""The report: every method's result for some rows, in one HTML file."""
