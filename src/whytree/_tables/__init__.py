"""Whole tables: files, processes and Dask."""
