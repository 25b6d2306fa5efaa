"""The practice site that the `demo` command and the tests crawl.

It is served on loopback, and misbehaves in the ways that real sites do, the same way every time.
"""
