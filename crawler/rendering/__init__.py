"""Renders pages in Chromium, through scrapy-playwright.

The browser has no network of its own. Each request that a page makes is intercepted and fetched by
the crawler, so it obeys robots.txt and the pace, and is archived.
"""
