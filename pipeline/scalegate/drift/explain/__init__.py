"""Why it is, in words and figures."""
