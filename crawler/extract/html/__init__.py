"""Decodes and parses HTML within limits, and reads links and text from its elements.

Nothing here knows what a page is about. `crawler.extract.page` puts these steps together.
"""
