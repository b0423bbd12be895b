"""Runs over whole tables: their jobs, workers and unfinished output, and Dask."""
