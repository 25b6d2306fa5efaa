"""Deletes rows and rewrites files for `forget` and for retention.

`targets` says what is to go, `rows` deletes it in one transaction and notes the rewrites that are
then pending, and `files` carries those out. `crawler.erasure` runs the steps in order.
"""
