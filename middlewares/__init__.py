"""Scrapy hooks, one rule a file: hook in, call a rule, verdict out."""
