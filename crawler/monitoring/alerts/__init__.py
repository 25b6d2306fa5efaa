"""Sends alerts by webhook and by mail, when a run needs a person.

They are delivered in the background, so that no receiver can stall a crawl.
"""
