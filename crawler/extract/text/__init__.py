"""Finds a page's main text, and works on that text.

The page is laid out as lines, the boilerplate is filtered out, and the box with the most prose is
kept. The other modules name a text's language, mask personal details in it, and compute the MinHash
by which near duplicates are found.
"""
