"""Every source becomes the same schema-typed chunks, and chunks become files.

A reader yields `Piece`s: rows as it found them. `Table` matches their names to the schema, settles how
they spell numbers and dates, converts them and numbers their rows.
"""
