"""Reads which proxies the user asks for: a list, Zyte, or those of the environment.

The proxy middleware sends each request through one of them, by `crawler.rules.proxies`.
"""
