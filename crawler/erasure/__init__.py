"""Erases a source, some URLs or all before a date, for `forget` and the retention period.

The rows go in one transaction, which also notes the files and reports that must be rewritten. If
the process is killed, the next command finishes the work.
"""
