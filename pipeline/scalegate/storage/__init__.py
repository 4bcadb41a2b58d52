"""Files on a disk or behind a URL: where they are, and how to write them safely."""
