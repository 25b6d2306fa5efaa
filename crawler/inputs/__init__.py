"""Reads the lists that users give us: URLs, proxies and domains.

A list may be plain text or a table, as people really save them. A line that cannot be read is
reported with its number.
"""
