"""Versions and history, on a disk or behind a URL. Files are only ever added, each whole or not at all."""
