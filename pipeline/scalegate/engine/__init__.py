"""Mapping a scan over a table's chunks, on threads or on Dask, and merging the summaries."""
