"""The WARC archive of every request and response.

A commit appends to the worker's `spool`. `sealing` later copies that into immutable files, one for
each source and day, and `lookup` finds a response in them for a 304, the HTTP cache or `reparse`.
"""
