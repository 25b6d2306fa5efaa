"""Tells a real page from a CAPTCHA, a block page, a login wall or a paywall.

`detection` gives the verdict, from a page's features and the marks of known vendors. A challenge is
only recognised and reported, never solved or dodged.
"""
