"""Tells a page from a notice that answers in its place with HTTP 200."""
