"""The HTML report of a run.

It is one file with no scripts, made from the store alone, so it can be written again for any run.
Start at `page`.
"""
