"""Erases a source, some URLs or all before a date: first the rows, then files and reports."""
