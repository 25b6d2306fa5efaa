"""Looks back at finished runs: the work of `diff`, `explain`, `verify` and `accept`.

All of it comes from the store, and no request is made.
"""
