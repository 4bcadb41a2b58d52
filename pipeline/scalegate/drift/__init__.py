"""Does a batch differ from training more than ordinary batches do, and if so why? See docs/drift.md."""
