"""Reports, parameters and diffs as text. Users' names and labels stay text in every rendering."""
