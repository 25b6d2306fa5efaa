"""Parses sitemaps and feeds, and decides when their `lastmod` may save a request.

The parser streams, and tolerates the ill-formed XML that sites serve.
"""
