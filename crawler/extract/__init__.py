"""Turns a response's bytes into values, records and documents, as pure code.

`page` parses HTML once for all who read it. `records` holds the pydantic models that spiders
declare, and `documents` the model of a page's text. `fingerprint` hashes this package, so that
every item can name the code that filled it.
"""
