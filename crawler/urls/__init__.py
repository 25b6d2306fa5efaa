"""URLs and addresses, as pure code.

It resolves and normalises URLs, finds the source (registrable domain) of a host, and tells public
IP addresses from private ones.
"""
