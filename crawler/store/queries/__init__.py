"""The SQL that the gates, the report, the history commands and the feeds need.

Each function takes a connection and gives plain values, so that no package outside the store knows
a table or a column. What a running crawl writes is in `store.commit`.
"""
