"""Downloader and spider middlewares, installed as `crawler.middlewares`.

Each has one concern, and most call a rule in `crawler.rules` and act on its answer. Several replace
Scrapy's own. `settings/components.py` gives their order.
"""
